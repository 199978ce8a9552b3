-- workspace/applyEdit, with the true answer that the extension `confirm` promises. Neovim's own handler reports success
-- for edits that it skipped, merges undo steps, truncates existing files, stops at swap files and closes windows.
local disk = require('mini_lsp.disk')
local files = require('mini_lsp.files')
local rpc = require('mini_lsp.rpc')
local sync = require('mini_lsp.sync')
local text = require('mini_lsp.text')

local M = {}

local HOLD_MS = 100
local LONGEST_HOLD_MS = 500
local namespace = vim.api.nvim_create_namespace('mini_lsp.edits')
local misses = 0

local function refuse(reason)
  error(reason, 0)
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

--- The buffer that holds the text which an edit was made for.
local function buffer_for(client, document)
  local was_open = disk.find(document.uri)
  local buf = disk.load(document.uri)
  if not vim.lsp.buf_is_attached(buf, client.id) then
    refuse('Neovim does not have this file open as text.')
  end
  disk.reload(buf)
  local current
  if document.version then
    current = document.version == sync.send(client, buf)
  else
    current = not (was_open and vim.bo[buf].modified)
  end
  if not current then
    refuse(files.STALE)
  end
  return buf
end

local function check_storable(buf, edits)
  if disk.read_only(buf) then
    refuse('The file is read-only.')
  elseif vim.bo[buf].readonly or not vim.bo[buf].modifiable then
    refuse('The buffer is read-only.')
  end
  for _, edit in ipairs(edits) do
    local character = text.unstorable(buf, edit.newText)
    if character then
      refuse(('The file is in %s, which has no "%s".'):format(vim.bo[buf].fileencoding, character))
    end
  end
end

local function edit_text(client, change)
  local buf = buffer_for(client, change.textDocument)
  local old = text.get(buf)
  local new = text.edited(old, change.edits, client.offset_encoding)
  if new == old then -- as in the check of the version before a delete
    return
  end
  check_storable(buf, change.edits)
  vim.bo[buf].buflisted = true
  close_undo_step(buf)
  keeping_selection(buf, function()
    text.set(buf, new)
  end)
  close_undo_step(buf)
  sync.send(client, buf)
end

--- Lets keys queue for the few milliseconds until the server tries again, so that typing cannot overtake every try.
local function hold_keys()
  vim.schedule(function()
    vim.wait(math.min(misses * HOLD_MS, LONGEST_HOLD_MS), function()
      return misses == 0
    end, 1)
  end)
end

function M.apply(client, edit)
  local take_back, version_checked
  local ok, reason = pcall(function()
    for _, change in ipairs(edit.documentChanges) do
      if change.kind == 'create' then
        take_back = files.create(change.uri)
      elseif change.kind == 'rename' then
        files.rename(change.oldUri, change.newUri)
      elseif change.kind == 'delete' then
        files.delete(change.uri, (change.options or {}).recursive, version_checked)
      else
        edit_text(client, change)
        version_checked = true
      end
    end
  end)
  if not ok and take_back then
    take_back()
  end
  rpc.flush(client)
  misses = reason == files.STALE and misses + 1 or 0
  if misses > 0 then
    hold_keys()
  end
  return { applied = ok, failureReason = reason }
end

return M
