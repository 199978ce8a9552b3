-- The commands of the review: moving between hunks, the quickfix list and the diff split.
local changes = require('mini_lsp.changes')
local connection = require('mini_lsp.connection')
local disk = require('mini_lsp.disk')
local panel = require('mini_lsp.panel')
local rpc = require('mini_lsp.rpc')

local M = {}

local function fetch_some(session)
  connection.connect(session)
  changes.fetch(session)
  if not next(session.changes.files) then
    error('No changes to review.', 0)
  end
end

function M.list(session)
  fetch_some(session)
  vim.fn.setqflist({}, ' ', { title = 'Changed by mini', items = changes.quickfix_items(session) })
  session.quickfix = vim.fn.getqflist({ id = 0 }).id
  vim.cmd('botright copen ' .. math.min(10, #vim.fn.getqflist()))
end

--- Moves to the next (1) or previous (-1) hunk, through all files and around the end.
function M.move(session, direction)
  fetch_some(session)
  local here = changes.of(session, vim.api.nvim_get_current_buf())
  local places, before, through = {}, 0, 0
  for _, change in ipairs(changes.list(session)) do
    for _, hunk in ipairs(change.kind ~= 'deleted' and change.hunks or {}) do
      local line = changes.span(hunk)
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
  if disk.is_file(buf) then
    connection.connect(session)
    changes.fetch(session, buf)
  end
  local change = changes.of(session, buf) or error('No changes to review in this file.', 0)
  if scope == 'file' then
    return { uri = change.uri }
  end
  for _, hunk in ipairs(change.hunks) do
    local first, last = changes.span(hunk)
    if first <= line and line <= last then
      return { uri = change.uri, hunk = hunk.id }
    end
  end
  error('No hunk at the cursor. :Mini next goes to one.', 0)
end

--- Opens the diff against the text without mini's changes, or closes it.
function M.diff(session)
  if panel.window_of(session.original) then
    return vim.api.nvim_win_close(panel.window_of(session.original), true)
  end
  local win, buf = vim.api.nvim_get_current_win(), vim.api.nvim_get_current_buf()
  local uri = M.target(session, 'file').uri
  local text = rpc.request(session.client, 'mini/original', { uri = uri })
  local original = panel.scratch(session, 'before/' .. changes.of(session, buf).path, vim.bo[buf].filetype)
  session.original, vim.bo[original].bufhidden = original, 'wipe'
  panel.fill(original, 0, vim.split(text:gsub('\r\n', '\n'):gsub('\n$', ''), '\n', { plain = true }))
  vim.keymap.set('n', 'q', '<Cmd>close<CR>', { buffer = original, nowait = true })
  local left = panel.split(original, { split = 'left', win = win }, { statusline = " Without mini's changes" })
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
