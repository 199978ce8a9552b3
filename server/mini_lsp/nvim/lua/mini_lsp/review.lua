-- What the last task changed: signs, moving between hunks, the quickfix list and the diff split.
local disk = require('mini_lsp.disk')
local panel = require('mini_lsp.panel')
local rpc = require('mini_lsp.rpc')

local M = {}

local function namespace(session)
  return vim.api.nvim_create_namespace('mini_lsp.review:' .. session.root)
end

--- The change to a buffer's file, or nil.
function M.of(session, buf)
  return vim.iter(session.changes):find(function(change)
    return disk.find(change.uri) == buf
  end)
end

--- A hunk's first and last line, from 1. A deletion belongs to the line above it.
local function span(hunk)
  local first = math.max(hunk.line + math.min(hunk.count, 1), 1)
  return first, math.max(first, hunk.line + hunk.count)
end

function M.mark(session, buf, change)
  vim.api.nvim_buf_clear_namespace(buf, namespace(session), 0, -1)
  for _, hunk in ipairs((change or M.of(session, buf) or {}).hunks or {}) do
    local first, last = span(hunk)
    vim.api.nvim_buf_set_extmark(buf, namespace(session), first - 1, 0, {
      end_row = last - 1,
      sign_text = hunk.count > 0 and '▎' or hunk.line > 0 and '▁' or '▔',
      sign_hl_group = hunk.count == 0 and 'Removed' or hunk.removed == '' and 'Added' or 'Changed',
      priority = 9, -- under diagnostics, over version control
      strict = false,
    })
  end
end

local function quickfix_items(session)
  local items = {}
  for _, change in ipairs(session.changes) do
    local path = vim.uri_to_fname(change.uri)
    if change.kind == 'deleted' then
      table.insert(items, { text = change.path .. ' deleted', valid = 0 })
    elseif #change.hunks == 0 then
      table.insert(items, { filename = path, lnum = 1, text = change.kind })
    else
      for _, hunk in ipairs(change.hunks) do
        local removed = select(2, hunk.removed:gsub('[^\n]*.', ''))
        local text = ('%s +%d -%d'):format(change.kind, hunk.count, removed)
        table.insert(items, { filename = path, lnum = span(hunk), text = text })
      end
    end
  end
  return items
end

--- Asks the server for the changes, from a coroutine, and shows them.
function M.fetch(session)
  local client = session.client
  session.changes = client and client.initialized and rpc.request(client, 'mini/changes') or {}
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    vim.api.nvim_buf_clear_namespace(buf, namespace(session), 0, -1)
  end
  for _, change in ipairs(session.changes) do
    if disk.find(change.uri) then
      M.mark(session, disk.find(change.uri), change)
    end
  end
  if session.quickfix then
    vim.fn.setqflist({}, 'u', { id = session.quickfix, items = quickfix_items(session) })
  end
end

--- Fetches soon, once for a burst of edits.
function M.refresh(session)
  if not session.refreshing then
    session.refreshing = true
    vim.defer_fn(
      coroutine.wrap(function()
        session.refreshing = false
        pcall(M.fetch, session) -- the signs stay as they are until the next change
      end),
      50
    )
  end
end

local function fetch_some(session)
  M.fetch(session)
  if #session.changes == 0 then
    error('No changes to review.', 0)
  end
end

function M.list(session)
  fetch_some(session)
  vim.fn.setqflist({}, ' ', { title = 'Changed by mini', items = quickfix_items(session) })
  session.quickfix = vim.fn.getqflist({ id = 0 }).id
  vim.cmd('botright copen ' .. math.min(10, #vim.fn.getqflist()))
end

--- Moves to the next (1) or previous (-1) hunk, through all files and around the end.
function M.move(session, direction)
  fetch_some(session)
  local here = M.of(session, vim.api.nvim_get_current_buf())
  local places, before, through = {}, 0, 0
  for _, change in ipairs(session.changes) do
    for _, hunk in ipairs(change.kind ~= 'deleted' and change.hunks or {}) do
      local line = span(hunk)
      if change == here and hunk == change.hunks[1] then
        before, through = #places, #places
      end
      table.insert(places, { vim.uri_to_fname(change.uri), line })
      if change == here then
        before = line < vim.fn.line('.') and #places or before
        through = line <= vim.fn.line('.') and #places or through
      end
    end
  end
  if #places == 0 then
    error('No changed lines. :Mini review lists the files.', 0)
  end
  local index = (direction > 0 and through or before - 1) % #places + 1
  panel.visit(unpack(places[index]))
  panel.say(('hunk %d of %d'):format(index, #places))
end

--- The argument of mini.keep or mini.revert for the 'file' or the 'hunk' at the cursor.
function M.target(session, scope)
  local buf, line = vim.api.nvim_get_current_buf(), vim.fn.line('.')
  M.fetch(session)
  local change = M.of(session, buf) or error('No changes to review in this file.', 0)
  if scope == 'file' then
    return { uri = change.uri }
  end
  for _, hunk in ipairs(change.hunks) do
    local first, last = span(hunk)
    if first <= line and line <= last then
      return { uri = change.uri, hunk = hunk.id }
    end
  end
  error('No hunk at the cursor. :Mini next goes to one.', 0)
end

--- Opens the diff against the text before the task, or closes it.
function M.diff(session)
  if panel.window_of(session.original) then
    return vim.api.nvim_win_close(panel.window_of(session.original), true)
  end
  local win, buf = vim.api.nvim_get_current_win(), vim.api.nvim_get_current_buf()
  local uri = M.target(session, 'file').uri
  local text = rpc.request(session.client, 'mini/original', { uri = uri })
  local original = panel.scratch(session, 'before/' .. M.of(session, buf).path, vim.bo[buf].filetype)
  session.original, vim.bo[original].bufhidden = original, 'wipe'
  panel.fill(original, 0, vim.split(text:gsub('\r\n', '\n'):gsub('\n$', ''), '\n', { plain = true }))
  vim.keymap.set('n', 'q', '<Cmd>close<CR>', { buffer = original, nowait = true })
  local left = panel.split(original, { split = 'left', win = win }, { statusline = ' Before the task' })
  vim.fn.win_execute(left, 'diffthis')
  vim.fn.win_execute(win, 'diffthis')
  vim.api.nvim_create_autocmd('BufWipeout', {
    buffer = original,
    callback = vim.schedule_wrap(function()
      vim.fn.win_execute(win, 'diffoff')
    end),
  })
end

return M
