-- Buffers and their files: loading, reloading and saving, none of which may stop at a prompt.
local M = {}

local function stamp(buf)
  local stat = vim.uv.fs_stat(vim.api.nvim_buf_get_name(buf))
  return stat and table.concat({ stat.mtime.sec, stat.mtime.nsec, stat.size }, ':') or 'missing'
end

--- Calls `action` while `options` (vim.o or vim.bo[buf]) has these values.
local function with(options, values, action)
  local before = {}
  for name, value in pairs(values) do
    before[name], options[name] = options[name], value
  end
  local ok, failure = pcall(action)
  for name, value in pairs(before) do
    options[name] = value
  end
  if not ok then
    error(failure, 0)
  end
end

--- Runs an Ex command in a buffer, with no question about swap files or anything else.
function M.quietly(buf, command)
  with(vim.o, { shortmess = vim.o.shortmess .. 'A', confirm = false }, function()
    vim.api.nvim_buf_call(buf, function()
      vim.cmd('silent keepalt keepjumps ' .. command)
    end)
  end)
end

--- How often the buffer has been written. Unlike BufWritePost, this counts the writes that an autocommand makes.
local function writes(buf)
  return vim.fn.undotree(buf).save_last
end

--- Notes the file as the buffer last read or wrote it. Neovim knows this too, but tells only by prompting.
function M.remember(buf)
  vim.b[buf].mini_lsp_file = { stamp = stamp(buf), writes = writes(buf) }
end

--- Has Neovim look at the file with no prompt, and returns what it found changed, if anything. It tells of each change
--- once. `choice` is as v:fcs_choice.
local function checktime(buf, choice)
  local found
  local listener = vim.api.nvim_create_autocmd('FileChangedShell', {
    buffer = buf,
    callback = function()
      found, vim.v.fcs_choice = vim.v.fcs_reason, choice
    end,
  })
  pcall(with, vim.go, { autoread = false }, function() -- 'autoread' would keep the old 'fileformat'
    M.quietly(buf, 'checktime ' .. buf)
  end)
  vim.api.nvim_del_autocmd(listener)
  return found
end

--- As `remember`, for a buffer that was read or written unseen: before the plugin loaded, or by an autocommand.
--- Says whether it was, and the file is still as the buffer left it.
function M.adopt(buf)
  local known = vim.b[buf].mini_lsp_file
  if known and (known.stamp == stamp(buf) or known.writes == writes(buf)) then
    return false
  end
  M.remember(buf)
  if checktime(buf, '') then
    vim.b[buf].mini_lsp_file = { stamp = 'unknown', writes = writes(buf) }
    return false
  end
  return true
end

function M.stale(buf)
  M.adopt(buf)
  return vim.b[buf].mini_lsp_file.stamp ~= stamp(buf)
end

--- By its mode, which root could ignore, or for this user.
function M.read_only(buf)
  local path = vim.api.nvim_buf_get_name(buf)
  local permissions = vim.fn.getfperm(path)
  return permissions ~= '' and not (permissions:find('w') and vim.uv.fs_access(path, 'W'))
end

function M.is_file(buf)
  local name = vim.api.nvim_buf_is_loaded(buf) and vim.api.nvim_buf_get_name(buf) or ''
  return name ~= '' and vim.bo[buf].buftype == '' and not name:find('^%a[%w+.-]+://') and vim.fn.isdirectory(name) == 0
end

--- A path without symbolic links, whether or not the file exists yet.
function M.real(path)
  local parent = vim.fs.dirname(path)
  local real = vim.uv.fs_realpath(path)
    or (parent == path and path or vim.fs.joinpath(M.real(parent), vim.fs.basename(path)))
  return vim.fs.normalize(real, { expand_env = false })
end

function M.path(buf)
  return M.real(vim.api.nvim_buf_get_name(buf))
end

function M.under(folder, path)
  return path == folder or vim.startswith(path, folder:gsub('/$', '') .. '/')
end

--- The loaded buffer of a file, or nil.
function M.find(uri)
  local path = vim.uri_to_fname(uri)
  return vim.fn.bufloaded(path) == 1 and vim.fn.bufadd(path) or nil
end

--- The buffer of a file, loaded without being shown.
function M.load(uri)
  local buf = vim.uri_to_bufnr(uri)
  with(vim.o, { shortmess = vim.o.shortmess .. 'A' }, function()
    vim.cmd(('silent call bufload(%d)'):format(buf))
  end)
  return buf
end

--- Brings an unmodified buffer up to date with its file: the text, 'fileformat', 'bomb' and 'readonly'.
function M.reload(buf)
  local stale = M.stale(buf)
  if vim.bo[buf].modified or stamp(buf) == 'missing' then
    if not stale then
      checktime(buf, '') -- a new mode is no conflict, but Neovim would ask about it later
    end
    return
  end
  if vim.b[buf].mini_lsp_file.stamp ~= 'missing' then -- :checktime would ask about a file that has appeared
    checktime(buf, 'edit')
  end
  if M.stale(buf) then -- :checktime keeps folds and other servers attached, but acts on a change only once
    M.quietly(buf, 'edit')
  end
end

--- Writes the buffer as it is: 'fixendofline' would add a final newline that nobody asked for.
function M.write(buf, command)
  with(vim.bo[buf], { fixendofline = false }, function()
    M.quietly(buf, 'lockmarks ' .. command)
  end)
end

--- Saves a buffer unless its file changed meanwhile, and says whether the file now has the buffer's text.
function M.save(buf)
  if M.stale(buf) then
    return false
  end
  return not vim.bo[buf].modified or (pcall(M.write, buf, 'write ++p') and not vim.bo[buf].modified)
end

return M
