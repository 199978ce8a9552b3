-- Creating, moving and deleting files, with their buffers. Each function raises its reason before it changes anything.
local disk = require('mini_lsp.disk')

local M = {}

--- The reason that has the server look again and retry.
M.STALE = 'stale'

local function refuse(reason)
  error(reason, 0)
end

local function must(ok, reason)
  return ok or refuse(reason)
end

--- Wipes a buffer and keeps its windows.
local function wipe(buf)
  vim.bo[buf].buftype = 'nofile' -- an auto save on leaving it would bring the file back
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    vim.wo[win].winfixbuf = false
    vim.api.nvim_win_call(win, function()
      vim.cmd('silent keepalt hide enew')
    end)
  end
  if vim.api.nvim_buf_is_valid(buf) then
    vim.api.nvim_buf_delete(buf, { force = true })
  end
end

--- Makes the folders above `path` and calls `action`. Returns a function that removes those folders again.
local function in_folders(path, action)
  local made = vim
    .iter(vim.fs.parents(path))
    :filter(function(folder)
      return not vim.uv.fs_lstat(folder)
    end)
    :totable()
  local function remove()
    for _, folder in ipairs(made) do
      vim.uv.fs_rmdir(folder)
    end
  end
  local ok, failure = pcall(function()
    for folder in vim.iter(made):rev() do
      must(vim.uv.fs_mkdir(folder, tonumber('777', 8)))
    end
    action()
  end)
  if not ok then
    remove()
    refuse(failure)
  end
  return remove
end

local function check_no_unsaved_text(buf)
  if buf and vim.bo[buf].modified then
    refuse(vim.api.nvim_buf_get_name(buf) .. ' is open with unsaved text.')
  end
end

--- For an unmodified buffer.
local function set_encoding(buf, fileencoding, bomb)
  vim.bo[buf].fileencoding, vim.bo[buf].bomb = fileencoding, bomb
  vim.bo[buf].modified = false
end

--- Makes a new file of a deleted file's buffer, since the edit that follows starts from its text.
--- Returns a function that gives the buffer its old encoding back.
local function write_as_utf8(buf)
  local fileencoding, bomb = vim.bo[buf].fileencoding, vim.bo[buf].bomb
  local function restore_encoding()
    set_encoding(buf, fileencoding, bomb)
  end
  set_encoding(buf, 'utf-8', false)
  local ok, failure = pcall(disk.write, buf, 'write!')
  if not ok then
    restore_encoding()
    refuse(failure)
  end
  return restore_encoding
end

--- Returns a function that takes the file away again, for when its text is then refused.
function M.create(uri)
  local path, buf = vim.uri_to_fname(uri), disk.find(uri)
  if vim.uv.fs_lstat(path) then
    refuse(M.STALE)
  end
  check_no_unsaved_text(buf)
  local restore_encoding
  local remove_folders = in_folders(path, function()
    if buf then
      restore_encoding = write_as_utf8(buf)
    else
      must(io.open(path, 'a')):close()
    end
  end)
  return function()
    vim.uv.fs_unlink(path)
    remove_folders()
    if buf then
      restore_encoding()
      disk.remember(buf)
    elseif disk.find(uri) then
      wipe(disk.find(uri))
    end
  end
end

local function delete_folder(path, recursive)
  local folder = disk.real(path)
  local bufs = vim.tbl_filter(function(buf)
    return disk.is_file(buf) and disk.under(folder, disk.path(buf))
  end, vim.api.nvim_list_bufs())
  vim.tbl_map(check_no_unsaved_text, bufs)
  if vim.fn.delete(path, recursive and 'rf' or 'd') ~= 0 then
    refuse(('Neovim could not delete all of %s.'):format(path))
  end
  vim.tbl_map(wipe, bufs)
end

--- `version_checked` says that the server has seen the buffer's text as it is now.
function M.delete(uri, recursive, version_checked)
  local path, buf = vim.uri_to_fname(uri), disk.find(uri)
  local kind = (vim.uv.fs_lstat(path) or {}).type
  if kind == 'directory' then
    return delete_folder(path, recursive)
  elseif kind == 'link' then -- its buffer is its target's
    buf = nil
  end
  if buf and vim.bo[buf].modified and not version_checked then
    refuse(M.STALE)
  end
  if kind then
    must(vim.uv.fs_unlink(path))
  end
  if buf then
    wipe(buf)
  end
end

function M.rename(old_uri, new_uri)
  local old, new, buf = vim.uri_to_fname(old_uri), vim.uri_to_fname(new_uri), disk.find(old_uri)
  if buf and vim.bo[buf].modified and disk.stale(buf) then
    refuse(old .. ' has unsaved text, and has changed on disk too.')
  elseif vim.uv.fs_lstat(new) then
    refuse(new .. ' already exists.')
  end
  check_no_unsaved_text(disk.find(new_uri))
  if buf and vim.bo[buf].modified then -- a renamed buffer refuses a plain :write until it is read again
    disk.write(buf, 'noautocmd write!')
  end
  in_folders(new, function()
    must(vim.uv.fs_rename(old, new))
  end)
  if vim.fn.bufexists(new) == 1 then
    wipe(vim.fn.bufadd(new))
  end
  if not buf then
    return
  end
  for _, client in ipairs(vim.lsp.get_clients({ bufnr = buf })) do
    vim.lsp.buf_detach_client(buf, client.id) -- while it has the name that they know
  end
  disk.quietly(buf, 'file ' .. vim.fn.fnameescape(new))
  disk.quietly(buf, 'edit')
end

return M
