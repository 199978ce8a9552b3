-- workspace/applyEdit. Neovim's own handler reports success for edits that it skipped, merges undo steps,
-- truncates existing files, stops at swap files and closes windows.
local disk = require('mini_lsp.disk')
local rpc = require('mini_lsp.rpc')

local M = {}

local OVERTAKEN = 'The buffer has changed.'
local HOLD_MS = 100
local namespace = vim.api.nvim_create_namespace('mini_lsp.edits')
local landed = 0

local function refuse(reason)
  error(reason, 0)
end

local function inside_character(text, index)
  local byte = text:byte(index)
  return byte and byte >= 0x80 and byte < 0xC0
end

--- The row and column that follow `text`, if it starts at `row`.
local function after(row, text)
  local lines = vim.split(text, '\n', { plain = true })
  return row + #lines - 1, #lines[#lines]
end

--- Replaces only the bytes that differ, so that the cursor and marks stay with their text.
local function replace(buf, row, old_lines, new_lines)
  if #old_lines == 0 or #new_lines == 0 then
    return vim.api.nvim_buf_set_lines(buf, row, row + #old_lines, true, new_lines)
  end
  local old, new = table.concat(old_lines, '\n'), table.concat(new_lines, '\n')
  local head, tail, shortest = 0, 0, math.min(#old, #new)
  while tail < shortest and old:byte(-tail - 1) == new:byte(-tail - 1) do
    tail = tail + 1
  end
  while tail > 0 and inside_character(old, -tail) do
    tail = tail - 1
  end
  while head < shortest - tail and old:byte(head + 1) == new:byte(head + 1) do
    head = head + 1
  end
  while head > 0 and inside_character(old, head + 1) do
    head = head - 1
  end
  local first, from = after(row, old:sub(1, head))
  local last, to = after(row, old:sub(1, #old - tail))
  vim.api.nvim_buf_set_text(
    buf,
    first,
    from,
    last,
    to,
    vim.split(new:sub(head + 1, #new - tail), '\n', { plain = true })
  )
end

--- In a file of mixed line endings, carriage returns are part of Neovim's lines.
local function mixed(buf)
  return vim.iter(vim.api.nvim_buf_get_lines(buf, 0, -1, true)):any(function(line)
    return line:sub(-1) == '\r'
  end)
end

local function apply_text(buf, edit, encoding)
  local count = vim.api.nvim_buf_line_count(buf)
  local start, stop, text = edit.range.start, edit.range['end'], edit.newText
  local row = math.min(start.line, count)
  local old = vim.api.nvim_buf_get_lines(buf, row, stop.line + 1, false)
  local first, last = old[1] or '', old[stop.line - row + 1] or ''
  if text:find('\r\n', 1, true) and not mixed(buf) then
    text = text:gsub('\r\n', '\n')
  end
  local before = first:sub(1, vim.str_byteindex(first, encoding, start.character, false))
  local rest = last:sub(vim.str_byteindex(last, encoding, stop.character, false) + 1)
  local new = vim.split(before .. text .. rest, '\n', { plain = true })
  if (stop.line >= count or (stop.line == count - 1 and not vim.bo[buf].endofline)) and new[#new] == '' then
    table.remove(new) -- what follows the final newline is not a line
  elseif stop.line < count and stop.character == 0 and new[#new] == last then
    table.remove(new) -- an edit of whole lines leaves the next one alone
    table.remove(old)
  end
  replace(buf, row, old, new)
end

local function close_undo_step(buf)
  vim.bo[buf].undolevels = vim.bo[buf].undolevels
end

--- Neovim moves the cursor with its text, but not the other end of a Visual selection.
local function keeping_selection(buf, action)
  if buf ~= vim.api.nvim_get_current_buf() or not vim.fn.mode():find('^[vV\22]') then
    return action()
  end
  local mark =
    vim.api.nvim_buf_set_extmark(buf, namespace, vim.fn.line('v') - 1, vim.fn.col('v') - 1, { strict = false })
  action()
  local row, column = unpack(vim.api.nvim_buf_get_extmark_by_id(buf, namespace, mark, {}))
  vim.api.nvim_buf_del_extmark(buf, namespace, mark)
  vim.cmd('normal! o')
  vim.fn.cursor(row + 1, column + 1)
  vim.cmd('normal! o')
end

local function edit_text(client, change, created)
  local document = change.textDocument
  local was_open = disk.find(document.uri)
  local buf = disk.load(document.uri)
  if not vim.lsp.buf_is_attached(buf, client.id) then
    refuse('Neovim does not have this file open as text.')
  elseif vim.bo[buf].readonly or not vim.bo[buf].modifiable then
    refuse('The buffer is read-only.')
  end
  local lines = disk.stale(buf) and vim.api.nvim_buf_get_lines(buf, 0, -1, true)
  disk.reload(buf)
  if document.version then
    local reloaded = lines and not vim.deep_equal(lines, vim.api.nvim_buf_get_lines(buf, 0, -1, true))
    if reloaded or document.version ~= vim.lsp.util.buf_versions[buf] then
      refuse(OVERTAKEN)
    end
  elseif was_open and vim.bo[buf].modified then
    refuse('The buffer has unsaved text.')
  end
  vim.bo[buf].buflisted = true
  if created and not was_open then
    local text = change.edits[1].newText
    vim.bo[buf].fileformat = text:find('\r\n', 1, true) and 'dos' or 'unix'
    vim.bo[buf].endofline = text:sub(-1) == '\n'
  end
  close_undo_step(buf)
  keeping_selection(buf, function()
    for index = #change.edits, 1, -1 do -- they come in the order of the file
      apply_text(buf, change.edits[index], client.offset_encoding)
    end
  end)
  close_undo_step(buf)
end

local function claim(uri)
  local path, buf = vim.uri_to_fname(uri), disk.find(uri)
  if vim.uv.fs_lstat(path) or (buf and vim.bo[buf].modified) then
    refuse(path .. ' already exists.')
  end
  vim.fn.mkdir(vim.fs.dirname(path), 'p')
  return path
end

local function create(uri)
  local path, buf = claim(uri), disk.find(uri)
  if buf then -- its file was deleted, and the edit that follows starts from its text
    disk.write(buf, 'write!')
  else
    assert(io.open(path, 'a')):close()
  end
end

--- Wipes a buffer and keeps its windows.
local function wipe(buf)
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

local function delete(uri)
  local path, buf = vim.uri_to_fname(uri), disk.find(uri)
  local stat = vim.uv.fs_lstat(path)
  if stat then
    assert(vim.uv.fs_unlink(path))
  end
  if buf and not (stat and stat.type == 'link') then -- a link's buffer is its target's
    wipe(buf)
  end
end

local function rename(old_uri, new_uri)
  local old, buf = vim.uri_to_fname(old_uri), disk.find(old_uri)
  if buf and vim.bo[buf].modified and disk.stale(buf) then
    refuse(old .. ' has unsaved text, and has changed on disk too.')
  end
  local new = claim(new_uri)
  if vim.fn.bufexists(new) == 1 then
    wipe(vim.fn.bufadd(new))
  end
  if vim.uv.fs_lstat(old) then
    assert(vim.uv.fs_rename(old, new))
  end
  if not buf then
    return
  end
  for _, client in ipairs(vim.lsp.get_clients({ bufnr = buf })) do
    vim.lsp.buf_detach_client(buf, client.id) -- while it has the name that they know
  end
  disk.quietly(buf, 'file ' .. vim.fn.fnameescape(new))
  if vim.bo[buf].modified then
    disk.write(buf, 'noautocmd write!') -- a renamed buffer refuses a plain :write until it is written or read
  end
  disk.quietly(buf, 'edit')
end

--- Lets keys queue for the few milliseconds until the server tries again, so that typing cannot overtake every try.
local function hold_keys()
  local before = landed
  vim.schedule(function()
    vim.wait(HOLD_MS, function()
      return landed > before
    end, 1)
  end)
end

function M.apply(client, edit)
  local ok, reason = pcall(function()
    local created = false
    for _, change in ipairs(edit.documentChanges) do
      if change.kind == 'create' then
        create(change.uri)
        created = true
      elseif change.kind == 'rename' then
        rename(change.oldUri, change.newUri)
      elseif change.kind == 'delete' then
        delete(change.uri)
      else
        edit_text(client, change, created)
      end
    end
  end)
  rpc.flush(client)
  if ok then
    landed = landed + 1
  elseif reason == OVERTAKEN then
    hold_keys()
  end
  return { applied = ok, failureReason = reason }
end

return M
