-- Talking to language servers from coroutines, so that the editor never waits.
local M = {}

--- Decoded JSON without its nulls, which are truthy in Lua.
function M.plain(value)
  if type(value) == 'table' then
    for key, item in pairs(value) do
      value[key] = M.plain(item)
    end
  elseif value == vim.NIL then
    return nil
  end
  return value
end

--- Suspends the coroutine until the callback that `start` is given is first called, and returns its arguments.
function M.await(start)
  local thread, resumed = coroutine.running(), false
  start(vim.schedule_wrap(function(...)
    if not resumed then
      resumed = true
      assert(coroutine.resume(thread, ...))
    end
  end))
  return coroutine.yield()
end

--- Waits until `condition` holds or `deadline` (on the clock of vim.uv.now) passes, and says whether it holds.
function M.wait(deadline, condition)
  while not condition() do
    if vim.uv.now() >= deadline then
      return false
    end
    M.await(function(resume)
      vim.defer_fn(resume, 5)
    end)
  end
  return true
end

--- A request's result. A failure is raised with the server's message.
function M.request(client, method, params)
  local failure, result = M.await(function(resume)
    if not client:request(method, params, resume) then
      resume({ message = client.name .. ' is not running.' })
    end
  end)
  if failure then
    error(failure.message, 0)
  end
  return M.plain(result)
end

--- Sends the changes that the debounce holds back, as any notification does. This one has no other effect.
--- A debounce of 0 would also send every keystroke to the user's other servers, since they share the timer.
function M.flush(client)
  client:notify('$/setTrace', { value = client.config.trace or 'off' })
end

return M
