-- What a new server gets back from the last: the user's choices, and the conversation.
local panel = require('mini_lsp.panel')

local M = {}

--- `chosen` has what the user picked, apart from `plan`, which may lie over it. A value that the server only
--- reported would outrank the settings. `restored` is the client whose server has all of it back.
function M.new()
  return { chosen = {}, plan = false, conversation = nil, restored = nil }
end

function M.note_choice(session, key, value)
  if key ~= 'mode' or value ~= 'plan' then
    session.kept.chosen[key] = value
  end
end

--- The states of a server that is not restored yet would overwrite what it still lacks.
function M.note_state(session)
  local kept, state = session.kept, session.state
  if state and kept.restored == session.client then
    kept.plan, kept.conversation = state.plan_chosen, state.conversation
  end
end

--- The server takes these in order, and before any task.
function M.send(session, client)
  local kept, commands = session.kept, {}
  if next(kept.chosen) then
    table.insert(commands, { command = 'mini.set', arguments = { kept.chosen } })
  end
  if kept.plan then
    table.insert(commands, { command = 'mini.set', arguments = { { mode = 'plan' } } })
  end
  if kept.conversation then
    table.insert(commands, { command = 'mini.resume', arguments = { kept.conversation } })
  end
  local unanswered = #commands
  if unanswered == 0 then
    kept.restored = client
  end
  for _, command in ipairs(commands) do
    client:request('workspace/executeCommand', command, function(failure)
      if client:is_stopped() then
        return
      end
      if failure then
        panel.tell(session, failure.message, 'error')
      end
      unanswered = unanswered - 1
      if unanswered == 0 then
        kept.restored = client
        M.note_state(session)
      end
    end)
  end
end

return M
