-- An entry of the transcript as lines of text. It knows no buffer or window.
local transcript = require('mini_lsp.transcript')

local M = {}

local PREVIEW_LINES = 6
local PREVIEW_BYTES = 2000
local THOUGHT_CHARACTERS = 160
local INDENT = '    ' -- which Markdown takes for code, so that nothing in a tool's text is markup
local DIFF_HIGHLIGHTS = { ['+'] = 'Added', ['-'] = 'Removed', ['@'] = 'Changed' }
local LEVEL_HIGHLIGHTS = { error = 'MiniLspError', warning = 'MiniLspWarning' }

local function split(text)
  return vim.split(text:gsub('\r\n', '\n'), '\n', { plain = true, trimempty = true })
end

local function one_line(text)
  return (vim.trim(text):gsub('[%s%z]+', ' '))
end

local function fold_sign(entry)
  return entry.unfolded and '▾ ' or '▸ '
end

local function highlight_of(line, format)
  if not format then
    return 'MiniLspMuted'
  end
  return format == 'diff' and DIFF_HIGHLIGHTS[line:sub(1, 1)] or 'MiniLspDetail'
end

local function block(put, lines, format)
  if #lines > 0 then
    put('')
  end
  for _, line in ipairs(lines) do
    put(INDENT .. line, highlight_of(line, format))
  end
end

local function outcome(call)
  if call.status == 'running' then
    return ' …'
  elseif call.status ~= 'done' then
    return '  ' .. call.status
  elseif call.diff ~= '' then
    return ('  +%d -%d'):format(call.added, call.removed)
  end
  return ''
end

--- By kind, a function that calls put(text, highlight?, option?) for each of an entry's lines.
local draw = {}

function draw.prompt(entry, put)
  for _, line in ipairs(split(entry.text)) do
    put('> ' .. line, 'MiniLspPrompt')
  end
end

function draw.text(entry, put)
  local fence
  for _, line in ipairs(split(entry.text)) do
    local mark = line:match('^```+') or line:match('^~~~+')
    if mark and not fence then
      fence = mark
    elseif mark and vim.startswith(mark, fence) and vim.trim(line) == mark then
      fence = nil
    end
    put(line)
  end
  if fence then -- or all that follows a cancelled answer would be drawn as its code
    put(fence)
  end
end

function draw.thinking(entry, put)
  if entry.unfolded then
    put('▾ Thinking', 'MiniLspMuted')
    block(put, split(entry.text))
    return
  end
  local text = one_line(entry.text:sub(1, 1000))
  if vim.fn.strchars(text) > THOUGHT_CHARACTERS then
    text = vim.fn.strcharpart(text, 0, THOUGHT_CHARACTERS) .. '…'
  end
  put('▸ ' .. text, 'MiniLspMuted')
end

function draw.call(entry, put)
  local highlight = entry.status == 'failed' and 'MiniLspError' or 'MiniLspCall'
  put(fold_sign(entry) .. one_line(entry.title) .. outcome(entry), highlight)
  if entry.unfolded and entry.diff ~= '' then
    block(put, split(entry.diff), 'diff')
  elseif entry.unfolded then
    block(put, split(entry.text))
  elseif entry.status == 'running' then
    local lines = split(entry.text:sub(-PREVIEW_BYTES))
    block(put, vim.list_slice(lines, math.max(1, #lines - PREVIEW_LINES + 1)))
  end
end

function draw.question(entry, put)
  if entry.answer then
    put(fold_sign(entry) .. one_line(entry.title) .. '  ' .. one_line(entry.answer), 'MiniLspMuted')
    if entry.unfolded then
      block(put, split(entry.text), entry.format)
    end
    return
  end
  put('? ' .. one_line(entry.title), 'MiniLspQuestion')
  block(put, split(entry.text), entry.format)
  put('')
  for number, option in ipairs(entry.options) do
    put(('  g%d  %s'):format(number, one_line(option.label)), 'MiniLspQuestion', option)
  end
  put('  From any window, :Mini approve or :Mini deny', 'MiniLspMuted')
end

function draw.notice(entry, put)
  for _, line in ipairs(split(entry.text)) do
    put('│ ' .. line, LEVEL_HIGHLIGHTS[entry.level] or 'MiniLspMuted')
  end
end

draw['end'] = function(entry, put)
  draw.notice({ text = entry.text, level = entry.status == 'failed' and 'error' or 'warning' }, put)
  local line = '── ' .. entry.status
  if #entry.changed > 0 then
    local noun = #entry.changed == 1 and 'file' or 'files'
    line = ('%s · %d %s changed · :Mini review'):format(line, #entry.changed, noun)
  end
  put(line, 'MiniLspMuted')
end

--- An entry's lines, each { text, highlight?, option?, entry }. Folded entries stand together, others apart.
function M.of(entry, previous)
  local rows = {}
  local function put(text, highlight, option)
    table.insert(rows, { text = text, highlight = highlight, option = option, entry = entry })
  end
  if previous then
    local follows_folded = transcript.foldable(previous) and not previous.unfolded
    if not (follows_folded and transcript.foldable(entry)) then
      put('')
    end
  end
  draw[entry.kind](entry, put)
  return rows
end

return M
