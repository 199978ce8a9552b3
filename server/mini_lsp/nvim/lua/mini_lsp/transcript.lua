-- The conversation as entries, and each entry as lines. It knows no buffer or window.
local M = {}

local LIVE_LINES = 6
local LIVE_BYTES = 65536
local INDENT = '    ' -- which Markdown takes for code, so that nothing in a tool's text is markup

--- `changed` is the first entry that must be drawn again.
function M.new()
  return { entries = {}, calls = {}, changed = 1 }
end

function M.touch(transcript, entry)
  transcript.changed = math.min(transcript.changed, entry.index)
end

local function append(transcript, entry)
  entry.index = #transcript.entries + 1
  transcript.entries[entry.index] = entry
  M.touch(transcript, entry)
end

local function streamed(entry)
  return entry and (entry.type == 'text' or entry.type == 'thinking')
end

function M.add(transcript, event)
  local entries, call = transcript.entries, transcript.calls[event.id]
  local last = entries[#entries]
  if event.type == 'reset' then
    transcript.entries, transcript.calls, transcript.changed = {}, {}, 1
  elseif event.type == 'discard' then
    while streamed(entries[#entries]) do
      M.touch(transcript, table.remove(entries))
    end
  elseif streamed(event) and last and last.type == event.type then
    last.text = last.text .. event.text
    M.touch(transcript, last)
  elseif event.type == 'output' and call then
    call.text = (call.text .. event.text):sub(-LIVE_BYTES)
    M.touch(transcript, call)
  elseif event.type == 'result' and call then
    call.ok, call.text, call.diff = event.ok, event.text, event.diff
    M.touch(transcript, call)
  elseif event.type == 'call' then
    event.text, transcript.calls[event.id] = '', event
    append(transcript, event)
  elseif M.shapes[event.type] then
    append(transcript, event)
  end
end

function M.close(transcript, question, option)
  question.closed = option and option.label or 'Closed'
  M.touch(transcript, question)
end

function M.foldable(entry)
  return entry.type == 'call' or entry.type == 'thinking' or entry.closed ~= nil
end

local function split(text)
  return vim.split(text:gsub('\r\n', '\n'), '\n', { plain = true, trimempty = true })
end

local function one_line(text)
  return (vim.trim(text):gsub('[%s%z]+', ' '))
end

local function block(put, lines, format)
  if #lines > 0 then
    put('')
  end
  for _, line in ipairs(lines) do
    local sign = format == 'diff' and ({ ['+'] = 'Added', ['-'] = 'Removed', ['@'] = 'Changed' })[line:sub(1, 1)]
    put(INDENT .. line, sign or (format and 'MiniLspDetail' or 'MiniLspMuted'))
  end
end

local function diff_size(diff)
  local hunks = diff:gsub('%f[^\n%z]%-%-%- [^\n]*\n%+%+%+ [^\n]*', '')
  return ('  +%d -%d'):format(select(2, hunks:gsub('\n%+', '')), select(2, hunks:gsub('\n%-', '')))
end

--- By type, a function that calls put(text, highlight?, option?) for each of an entry's lines.
M.shapes = {}

function M.shapes.prompt(entry, put)
  for _, line in ipairs(split(entry.text)) do
    put('> ' .. line, 'MiniLspPrompt')
  end
end

function M.shapes.text(entry, put)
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

function M.shapes.thinking(entry, put)
  if entry.open then
    put('▾ Thinking', 'MiniLspMuted')
    block(put, split(entry.text))
  else
    local text = one_line(entry.text:sub(1, 1000))
    put('▸ ' .. vim.fn.strcharpart(text, 0, 160) .. (vim.fn.strchars(text) > 160 and '…' or ''), 'MiniLspMuted')
  end
end

function M.shapes.call(entry, put)
  local diff = entry.diff ~= '' and entry.diff
  local outcome = entry.ok == nil and ' …' or not entry.ok and '  failed' or diff and diff_size(diff) or ''
  put(
    (entry.open and '▾ ' or '▸ ') .. one_line(entry.title) .. outcome,
    entry.ok == false and 'MiniLspError' or 'MiniLspCall'
  )
  if entry.open then
    block(put, split(diff or entry.text), diff and 'diff' or nil)
  elseif entry.ok == nil then
    local lines = split(entry.text:sub(-2000))
    block(put, vim.list_slice(lines, math.max(1, #lines - LIVE_LINES + 1)))
  end
end

function M.shapes.question(entry, put)
  if entry.closed then
    put((entry.open and '▾ ' or '▸ ') .. one_line(entry.title) .. '  ' .. one_line(entry.closed), 'MiniLspMuted')
    return entry.open and block(put, split(entry.detail), entry.format)
  end
  put('? ' .. one_line(entry.title), 'MiniLspQuestion')
  block(put, split(entry.detail), entry.format)
  put('')
  for number, option in ipairs(entry.options) do
    put(('  g%d  %s'):format(number, one_line(option.label)), 'MiniLspQuestion', option)
  end
  put('  From any window, :Mini approve or :Mini deny', 'MiniLspMuted')
end

function M.shapes.notice(entry, put)
  for _, line in ipairs(split(entry.text)) do
    put('│ ' .. line, ({ error = 'MiniLspError', warning = 'MiniLspWarning' })[entry.level] or 'MiniLspMuted')
  end
end

M.shapes['end'] = function(entry, put)
  if entry.status ~= 'done' then
    M.shapes.notice({ text = entry.text, level = entry.status == 'failed' and 'error' or 'warning' }, put)
  end
  local count = #entry.changed
  local changed = count > 0 and (' · %d file%s changed · :Mini review'):format(count, count > 1 and 's' or '') or ''
  put('── ' .. entry.status .. changed, 'MiniLspMuted')
end

--- An entry's lines, each { text, highlight?, option?, entry }. Folded entries stand together, others apart.
function M.rows(transcript, entry)
  local rows, previous = {}, transcript.entries[entry.index - 1]
  local function put(text, highlight, option)
    table.insert(rows, { text = text, highlight = highlight, option = option, entry = entry })
  end
  if previous and not (M.foldable(entry) and M.foldable(previous) and not previous.open) then
    put('')
  end
  M.shapes[entry.type](entry, put)
  return rows
end

return M
