-- One session a ROOT, and which of them a buffer or a command belongs to.
local changes = require('mini_lsp.changes')
local disk = require('mini_lsp.disk')
local panel = require('mini_lsp.panel')
local restore = require('mini_lsp.restore')
local roots = require('mini_lsp.root')
local transcript = require('mini_lsp.transcript')

local M = {}

--- By ROOT: { root, client?, replaced?, state?, question?, kept, changes, transcript }. A session outlives its server.
--- `replaced` is the client that :Mini restart last stopped, and `kept` is what the next server gets back.
M.all = {}

function M.at(root)
  M.all[root] = M.all[root]
    or { root = root, kept = restore.new(), changes = changes.new(), transcript = transcript.new() }
  return M.all[root]
end

--- The innermost session that has this buffer.
function M.serving(buf)
  local found = M.all[vim.b[buf].mini_lsp_root]
  for root, session in pairs(M.all) do
    local is_attached = session.client and session.client.attached_buffers[buf]
    if is_attached and (not found or #root > #found.root) then
      found = session
    end
  end
  return found
end

function M.root_of(buf)
  if disk.is_file(buf) then
    return roots.of(vim.fs.dirname(disk.path(buf)), M.all)
  end
  local session = M.serving(buf)
  if session then
    return session.root
  end
  return roots.of(disk.real(vim.fn.getcwd()), M.all)
end

--- The session that a command means. In a help or quickfix window, that is the one of the file beside it.
function M.current()
  local buf = vim.api.nvim_get_current_buf()
  local file_window = panel.file_window()
  if file_window and not vim.b[buf].mini_lsp_root then
    buf = vim.api.nvim_win_get_buf(file_window)
  end
  return M.at(M.root_of(buf))
end

return M
