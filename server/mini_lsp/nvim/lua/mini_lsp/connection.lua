-- A session's server: starting it, sending it requests, and what follows when it stops.
local buffers = require('mini_lsp.buffers')
local changes = require('mini_lsp.changes')
local diagnostics = require('mini_lsp.diagnostics')
local disk = require('mini_lsp.disk')
local handlers = require('mini_lsp.handlers')
local panel = require('mini_lsp.panel')
local restore = require('mini_lsp.restore')
local roots = require('mini_lsp.root')
local rpc = require('mini_lsp.rpc')
local sessions = require('mini_lsp.session')
local sync = require('mini_lsp.sync')
local transcript = require('mini_lsp.transcript')

local M = {}

local EXTENSIONS = {
  transcript = true,
  ask = true,
  attach = true,
  confirm = true,
  save = true,
  reload = true,
  diagnostics = true,
  navigate = true,
}

function M.command_line()
  return (vim.g.mini_lsp or {}).cmd or { vim.g.mini_lsp_installed or 'mini-lsp', 'serve' }
end

local function on_exit(session, code, signal)
  session.client = nil
  if session.question then
    session.question.answer()
  end
  transcript.close_questions(session.transcript)
  local was_busy = session.state and session.state.state ~= 'idle'
  if code ~= 0 or signal ~= 0 or was_busy then
    local text = 'The server stopped. :Mini starts it again, and :checkhealth mini_lsp may say why.'
    local ending = { kind = 'end', status = 'failed', text = text, changed = {} }
    transcript.add_own(session.transcript, ending)
    panel.announce_end(session, ending)
  end
  panel.draw(session)
  handlers.set_state(session, nil)
  changes.refresh(session)
end

local function start(session)
  local command = M.command_line()
  if vim.fn.executable(command[1]) == 0 then
    error(('Cannot run %s. Install mini-lsp, then run `mini-lsp setup nvim`.'):format(command[1]), 0)
  end
  local settings = (vim.g.mini_lsp or {}).settings or {}
  local id = vim.lsp.start({
    name = 'mini_lsp',
    cmd = command,
    root_dir = session.root,
    init_options = next(settings) and settings or nil,
    capabilities = {
      workspace = { workspaceEdit = { documentChanges = true, normalizesLineEndings = false } },
      experimental = { mini = EXTENSIONS },
    },
    handlers = handlers.of(session),
    on_init = function(client)
      restore.send(session, client)
    end,
    on_exit = vim.schedule_wrap(function(code, signal)
      on_exit(session, code, signal)
    end),
  }, {
    attach = false,
    reuse_client = function()
      return false
    end,
  })
  session.client = assert(id and vim.lsp.get_client_by_id(id), 'The server did not start.')
  sync.take_over(session.client)
  diagnostics.share_with(session.client)
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    buffers.attach(buf)
  end
end

local function wait_for_exit(session, client)
  local exited = rpc.wait(vim.uv.now() + 10000, function()
    return session.client ~= client
  end)
  if not exited then
    error('The server did not stop. See :checkhealth mini_lsp.', 0)
  end
end

--- Waits in a coroutine for the server, which it starts if need be.
function M.connect(session)
  if not session.client then
    start(session)
  end
  local client = session.client
  rpc.wait(vim.uv.now() + 60000, function()
    return session.kept.restored == client or client:is_stopped()
  end)
  if session.kept.restored == client then
    return client
  elseif client == session.replaced then
    wait_for_exit(session, client)
    return M.connect(session)
  end
  error('The server did not start. See :checkhealth mini_lsp.', 0)
end

--- Whoever waits for the old server to start gets the new one.
function M.restart(session)
  local client = session.client
  if client then
    session.replaced = client
    client:stop()
    wait_for_exit(session, client)
  end
  M.request(session, 'mini/state')
end

function M.request(session, method, params)
  return rpc.request(M.connect(session), method, params)
end

function M.execute(session, name, argument)
  return M.request(session, 'workspace/executeCommand', { command = 'mini.' .. name, arguments = { argument } })
end

--- Starts the server for a file on screen, so that its code actions are there. Following a definition into a
--- library's folders should not start one for each, so outside a repository only the first file does.
function M.autostart(buf)
  if not disk.is_file(buf) or #vim.fn.win_findbuf(buf) == 0 or disk.path(buf):find('/%.git/') then
    return
  end
  local root = sessions.root_of(buf)
  if not sessions.all[root] and (roots.repository(root) or not next(sessions.all)) then
    pcall(start, sessions.at(root)) -- :Mini and :checkhealth say what is wrong, to a user who wants mini now
  end
end

return M
