-- Attaches file buffers to their sessions, and tells the server of the changes that Neovim itself does not report.
local changes = require('mini_lsp.changes')
local disk = require('mini_lsp.disk')
local sessions = require('mini_lsp.session')
local sync = require('mini_lsp.sync')

local M = {}

function M.attach(buf)
  if not disk.is_file(buf) or vim.bo[buf].binary then
    return
  end
  for root, session in pairs(sessions.all) do
    if session.client and disk.under(root, disk.path(buf)) then
      disk.adopt(buf)
      vim.lsp.buf_attach_client(buf, session.client.id)
      changes.mark(session, buf)
    end
  end
end

local group = vim.api.nvim_create_augroup('mini_lsp.buffers', {})
vim.api.nvim_create_autocmd({ 'BufReadPost', 'BufNewFile', 'BufWritePost' }, {
  group = group,
  callback = function(event)
    M.attach(event.buf)
  end,
})
vim.api.nvim_create_autocmd({ 'TextChanged', 'InsertLeave' }, {
  group = group,
  callback = function(event)
    local session = sessions.serving(event.buf)
    if session then
      changes.typed(session, event.buf)
    end
  end,
})

--- An auto save from an autocommand fires no BufWritePost. Untold, the server could take it for a command's work.
vim.api.nvim_create_autocmd({ 'TextChanged', 'TextChangedI', 'InsertLeave', 'CursorHold', 'CursorHoldI' }, {
  group = group,
  callback = vim.schedule_wrap(function(event)
    local session = vim.api.nvim_buf_is_loaded(event.buf) and sessions.serving(event.buf)
    if session and session.client and session.client.attached_buffers[event.buf] and disk.adopt(event.buf) then
      session.client:notify('textDocument/didSave', { textDocument = { uri = vim.uri_from_bufnr(event.buf) } })
    end
  end),
})

local function send_line_endings(buf)
  local session = sessions.serving(buf)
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
        send_line_endings(buf)
      end
    end)
  end,
})
vim.api.nvim_create_autocmd('BufWritePost', {
  group = group,
  callback = function(event)
    local options = vim.bo[event.buf]
    if options.fixendofline and not options.endofline and sessions.serving(event.buf) then
      options.endofline = true -- the user's save has added one, which mini's next save must not take away
      send_line_endings(event.buf)
    end
  end,
})

return M
