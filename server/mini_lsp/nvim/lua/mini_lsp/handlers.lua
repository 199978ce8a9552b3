-- What the plugin does with each notification and request from the server.
local changes = require('mini_lsp.changes')
local diagnostics = require('mini_lsp.diagnostics')
local disk = require('mini_lsp.disk')
local panel = require('mini_lsp.panel')
local restore = require('mini_lsp.restore')
local rpc = require('mini_lsp.rpc')
local sync = require('mini_lsp.sync')

local M = {}

local MESSAGE_LEVELS =
  { [vim.lsp.protocol.MessageType.Error] = 'error', [vim.lsp.protocol.MessageType.Warning] = 'warning' }

function M.set_state(session, state)
  session.state = state
  restore.note_state(session)
  vim.cmd('redrawstatus!')
  vim.api.nvim_exec_autocmds('User', { pattern = 'MiniLspState', modeline = false })
end

local function on_event(session, event)
  if event.type == 'state' then
    M.set_state(session, event)
  elseif event.type == 'changes' then
    changes.refresh(session)
  elseif event.type == 'answered' then
    if session.question and session.question.id == event.id then
      session.question.answer()
    end
  elseif event.type == 'end' then
    panel.announce_end(session, event)
  end
end

--- The transcript draws the question. This waits for a key or a command to call its `answer`.
local function ask(session, question)
  local option, reason = rpc.await(function(resume)
    question.answer = resume
    session.question = question
  end)
  if session.question == question then
    session.question = nil
  end
  return option and { option = option.id, reason = reason }
end

--- Whether the command line shows an 'inccommand' preview.
local function previewing()
  if vim.fn.mode() ~= 'c' or vim.fn.getcmdtype() ~= ':' or vim.o.inccommand == '' then
    return false
  end
  local ok, command = pcall(vim.api.nvim_parse_cmd, vim.fn.getcmdline(), {})
  if not ok then
    return false
  end
  local own = vim.api.nvim_buf_get_commands(0, {})[command.cmd] or vim.api.nvim_get_commands({})[command.cmd]
  return own and own.preview or vim.list_contains({ 'substitute', 'smagic', 'snomagic' }, command.cmd)
end

--- Neovim tells no language server of a change that is made during a preview, so changes wait for its end.
--- In the command-line window it lets no buffer be replaced, so those that `replace_buffers` wait for that too.
local function wait_for_user(replace_buffers)
  local function free()
    return not previewing() and not (replace_buffers and vim.fn.getcmdwintype() ~= '')
  end
  if not rpc.wait(vim.uv.now() + 20000, free) then
    error('The user is in the middle of a command line. Try again.', 0)
  end
end

local function apply_edit(session, edit)
  local moves_or_deletes = vim.iter(edit.documentChanges):any(function(change)
    return change.kind == 'rename' or change.kind == 'delete'
  end)
  local free, reason = pcall(wait_for_user, moves_or_deletes)
  if not free then
    return { applied = false, failureReason = reason }
  end
  return require('mini_lsp.edits').apply(session.client, edit)
end

--- Calls `action` on each of the files that has a buffer, and returns the URIs for which it gave true.
local function for_open_files(session, uris, action)
  wait_for_user(false)
  local done = {}
  for _, uri in ipairs(uris) do
    local buf = disk.find(uri)
    if buf then
      if action(buf) then
        table.insert(done, uri)
      end
      sync.send(session.client, buf)
    end
  end
  return done
end

--- The `handlers` of the session's client.
function M.of(session)
  local by_method = {
    ['mini/event'] = function(event)
      on_event(session, event)
    end,
    ['mini/update'] = function(update)
      panel.update(session, update)
    end,
    ['mini/ask'] = function(question)
      return ask(session, question)
    end,
    ['mini/save'] = function(params)
      return { saved = for_open_files(session, params.uris, disk.save) }
    end,
    ['mini/reload'] = function(params)
      for_open_files(session, params.uris, disk.reload)
    end,
    ['mini/diagnostics'] = function(params)
      return diagnostics.collect(session.client, params)
    end,
    ['mini/navigate'] = function(params)
      return require('mini_lsp.navigate').relay(session.client, params)
    end,
    ['workspace/applyEdit'] = function(params)
      return apply_edit(session, params.edit)
    end,
    ['window/showMessage'] = function(params)
      panel.tell(session, params.message, MESSAGE_LEVELS[params.type])
    end,
  }
  return vim.tbl_map(function(handler)
    return function(_, params)
      local ok, result = pcall(handler, rpc.plain(params))
      if not ok then -- raising it would put a "Press ENTER" prompt in the user's way
        vim.lsp.log.error('mini_lsp', result)
        return nil, vim.lsp.rpc.rpc_response_error(vim.lsp.protocol.ErrorCodes.InternalError, tostring(result))
      end
      return result or vim.NIL
    end
  end, by_method)
end

return M
