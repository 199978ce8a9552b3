-- One session a ROOT: its server, the buffers attached to it, and the handlers of what it sends.
local changes = require('mini_lsp.changes')
local diagnostics = require('mini_lsp.diagnostics')
local disk = require('mini_lsp.disk')
local panel = require('mini_lsp.panel')
local rpc = require('mini_lsp.rpc')
local sync = require('mini_lsp.sync')
local transcript = require('mini_lsp.transcript')

local M = {}

--- By ROOT: { root, client?, state?, question?, changes, transcript }. A session outlives a server that crashed.
M.all = {}

function M.command_line()
  return (vim.g.mini_lsp or {}).cmd or { vim.g.mini_lsp_installed or 'mini-lsp', 'serve' }
end

--- The innermost session that has this buffer.
function M.serving(buf)
  local found = M.all[vim.b[buf].mini_lsp_root]
  for root, session in pairs(M.all) do
    if session.client and session.client.attached_buffers[buf] and #root > #(found and found.root or '') then
      found = session
    end
  end
  return found
end

local function repository(path)
  return vim.fs.root(path, { '.git', '.jj', '.hg' })
end

local function root_of(buf)
  local serving = M.serving(buf)
  if disk.is_file(buf) then
    return repository(disk.path(buf)) or serving and serving.root or vim.fs.dirname(disk.path(buf))
  end
  local folder = disk.real(vim.fn.getcwd())
  return serving and serving.root or repository(folder) or folder
end

local function attach(buf)
  if not disk.is_file(buf) or vim.bo[buf].binary then
    return
  end
  for root, session in pairs(M.all) do
    if session.client and disk.under(root, disk.path(buf)) then
      disk.adopt(buf)
      vim.lsp.buf_attach_client(buf, session.client.id)
      changes.mark(session, buf)
    end
  end
end

local function set_state(session, state)
  session.state = state
  vim.cmd('redrawstatus!')
  vim.api.nvim_exec_autocmds('User', { pattern = 'MiniLspState', modeline = false })
end

local function on_event(session, event)
  if event.type == 'state' then
    set_state(session, event)
  elseif event.type == 'changes' then
    changes.refresh(session)
  elseif event.type == 'answered' then
    if session.question and session.question.id == event.id then
      session.question.answer()
    end
  else
    panel.add(session, event)
  end
end

local function ask(session, question)
  local option, reason = rpc.await(function(resume)
    question.type, question.answer = 'question', resume
    session.question = question
    panel.add(session, question)
  end)
  if session.question == question then
    session.question = nil
  end
  transcript.close(session.transcript, question, option)
  panel.draw(session)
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

local function handlers(session)
  local function each_open(uris, action)
    wait_for_user(false)
    return vim.tbl_filter(function(uri)
      local buf = disk.find(uri)
      local done = buf and action(buf)
      if buf then
        sync.send(session.client, buf)
      end
      return done
    end, uris)
  end
  local by_method = {
    ['mini/event'] = function(event)
      on_event(session, event)
    end,
    ['mini/ask'] = function(question)
      return ask(session, question)
    end,
    ['mini/save'] = function(params)
      return { saved = each_open(params.uris, disk.save) }
    end,
    ['mini/reload'] = function(params)
      each_open(params.uris, disk.reload)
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
      panel.tell(session, params.message, ({ 'error', 'warning' })[params.type])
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

local function on_exit(session, code, signal)
  session.client, session.resume = nil, session.state and session.state.conversation
  if session.question then
    session.question.answer()
  end
  if code ~= 0 or signal ~= 0 or (session.state and session.state.state ~= 'idle') then
    local text = 'The server stopped. :Mini starts it again, and :checkhealth mini_lsp may say why.'
    panel.add(session, { type = 'end', status = 'failed', text = text, changed = {} })
  end
  set_state(session, nil)
  changes.refresh(session)
end

local function start(session)
  local command = M.command_line()
  if vim.fn.executable(command[1]) == 0 then
    error(('Cannot run %s. Install mini-lsp, then run `mini-lsp setup nvim`.'):format(command[1]), 0)
  end
  local settings = (vim.g.mini_lsp or {}).settings or {}
  local extensions = {}
  for _, name in ipairs({ 'events', 'ask', 'attach', 'confirm', 'save', 'reload', 'diagnostics', 'navigate' }) do
    extensions[name] = true
  end
  local id = vim.lsp.start({
    name = 'mini_lsp',
    cmd = command,
    root_dir = session.root,
    init_options = next(settings) and settings or nil,
    capabilities = {
      workspace = { workspaceEdit = { documentChanges = true, normalizesLineEndings = false } },
      experimental = { mini = extensions },
    },
    handlers = handlers(session),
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
  vim.tbl_map(attach, vim.api.nvim_list_bufs())
end

local function session_at(root)
  M.all[root] = M.all[root] or { root = root, changes = changes.new(), transcript = transcript.new() }
  return M.all[root]
end

--- The session that a command means. In a help or quickfix window, that is the one of the file beside it.
function M.current()
  local win = not vim.b.mini_lsp_root and panel.file_window() or 0
  return session_at(root_of(vim.api.nvim_win_get_buf(win)))
end

--- Waits in a coroutine for the server, which it starts if need be.
function M.connect(session)
  if not session.client then
    start(session)
  end
  local client = session.client
  rpc.wait(vim.uv.now() + 60000, function()
    return client.initialized or client:is_stopped()
  end)
  if not client.initialized then
    error('The server did not start. See :checkhealth mini_lsp.', 0)
  end
  local conversation = session.resume
  if conversation then
    session.resume = nil
    M.execute(session, 'resume', conversation)
  end
  return client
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
  local root = root_of(buf)
  if not M.all[root] and (repository(root) or not next(M.all)) then
    pcall(start, session_at(root)) -- :Mini and :checkhealth say what is wrong, to a user who wants mini now
  end
end

local group = vim.api.nvim_create_augroup('mini_lsp.session', {})
vim.api.nvim_create_autocmd({ 'BufReadPost', 'BufNewFile', 'BufWritePost' }, {
  group = group,
  callback = function(event)
    attach(event.buf)
  end,
})
vim.api.nvim_create_autocmd({ 'TextChanged', 'InsertLeave' }, {
  group = group,
  callback = function(event)
    local session = M.serving(event.buf)
    if session then
      changes.typed(session, event.buf)
    end
  end,
})

--- An auto save from an autocommand fires no BufWritePost. Untold, the server could take it for a command's work.
vim.api.nvim_create_autocmd({ 'TextChanged', 'TextChangedI', 'InsertLeave', 'CursorHold', 'CursorHoldI' }, {
  group = group,
  callback = vim.schedule_wrap(function(event)
    local session = vim.api.nvim_buf_is_loaded(event.buf) and M.serving(event.buf)
    if session and session.client and session.client.attached_buffers[event.buf] and disk.adopt(event.buf) then
      session.client:notify('textDocument/didSave', { textDocument = { uri = vim.uri_from_bufnr(event.buf) } })
    end
  end),
})

local function send_shape(buf)
  local session = M.serving(buf)
  if session and session.client then
    sync.send(session.client, buf)
  end
end

vim.api.nvim_create_autocmd('OptionSet', {
  group = group,
  pattern = { 'fileformat', 'endofline' },
  callback = function()
    local buf = vim.api.nvim_get_current_buf()
    vim.schedule(function() -- once an edit that sets both is whole
      if vim.api.nvim_buf_is_loaded(buf) then
        send_shape(buf)
      end
    end)
  end,
})
vim.api.nvim_create_autocmd('BufWritePost', {
  group = group,
  callback = function(event)
    local options = vim.bo[event.buf]
    if options.fixendofline and not options.endofline and M.serving(event.buf) then
      options.endofline = true -- the user's save has added one, which mini's next save must not take away
      send_shape(event.buf)
    end
  end,
})

return M
