-- A buffer's exact text: its lines, with the line endings and the final newline that a save would give them.
local M = {}

local ENDINGS = { unix = '\n', dos = '\r\n', mac = '\r' }
local MOST_SPANS = 100
local diff = vim.text.diff or vim.diff -- its name in 0.11

--- An empty buffer has one empty line, as has a file of one newline. Only the count of bytes tells them apart.
local function is_empty(buf)
  return vim.api.nvim_buf_line_count(buf) == 1
    and vim.api.nvim_buf_get_lines(buf, 0, 1, true)[1] == ''
    and vim.api.nvim_buf_call(buf, vim.fn.wordcount).bytes == 0
end

--- What the text has besides the buffer's lines: the `ending` between them, and the `final` one or ''.
function M.shape(buf)
  local ending = ENDINGS[vim.bo[buf].fileformat]
  return { ending = ending, final = vim.bo[buf].endofline and not is_empty(buf) and ending or '' }
end

function M.get(buf)
  local shape = M.shape(buf)
  return table.concat(vim.api.nvim_buf_get_lines(buf, 0, -1, true), shape.ending) .. shape.final
end

--- `text` after LSP text edits, which come in the order of the file.
function M.edited(text, edits, encoding)
  local row, start = 0, 1
  local function index(position)
    while row < position.line and start <= #text do
      row, start = row + 1, (text:find('\n', start, true) or #text) + 1
    end
    return start + vim.str_byteindex(text:match('[^\r\n]*', start), encoding, position.character, false)
  end
  local pieces, kept_from = {}, 1
  for _, edit in ipairs(edits) do
    vim.list_extend(pieces, { text:sub(kept_from, index(edit.range.start) - 1), edit.newText })
    kept_from = index(edit.range['end'])
  end
  return table.concat(pieces) .. text:sub(kept_from)
end

--- The first character of `text` that the buffer's 'fileencoding' lacks, or nil.
function M.unstorable(buf, text)
  local encoding = vim.bo[buf].fileencoding
  if encoding == '' or encoding:find('^utf') then
    return nil
  end
  for character in text:gmatch('[\194-\244][\128-\191]*') do
    if vim.iconv(vim.iconv(character, 'utf-8', encoding) or '', encoding, 'utf-8') ~= character then
      return character
    end
  end
end

--- Where two lists of strings differ, last place first, as `old_count` items after `old_skip` and the same for `new`.
--- More than `most` places are joined into one, since each change costs the LSP clients a pass over the buffer.
local function spans(old, new, most)
  local head, tail, shortest = 0, 0, math.min(#old, #new)
  while head < shortest and old[head + 1] == new[head + 1] do
    head = head + 1
  end
  while head + tail < shortest and old[#old - tail] == new[#new - tail] do
    tail = tail + 1
  end
  local function as_lines(items)
    local lines = {}
    for index = head + 1, #items - tail do
      table.insert(lines, items[index] == '\n' and '\\n\n' or items[index] .. '\n')
    end
    return table.concat(lines)
  end
  local found = {}
  for _, hunk in ipairs(diff(as_lines(old), as_lines(new), { result_type = 'indices' })) do
    local old_start, old_count, new_start, new_count = unpack(hunk)
    table.insert(found, {
      old_skip = head + old_start - math.min(old_count, 1),
      old_count = old_count,
      new_skip = head + new_start - math.min(new_count, 1),
      new_count = new_count,
    })
  end
  if #found > most then
    local first, last = found[1], found[#found]
    first.old_count = last.old_skip + last.old_count - first.old_skip
    first.new_count = last.new_skip + last.new_count - first.new_skip
    return { first }
  end
  return vim.iter(found):rev():totable()
end

--- Words and single other characters. No character of several bytes is split.
local function tokens(lines)
  local text, found, at = table.concat(lines, '\n'), {}, 1
  while at <= #text do
    table.insert(found, text:match('^[%w_\128-\255]+', at) or text:sub(at, at))
    at = at + #found[#found]
  end
  return found
end

local function lines_of(words, skip, count)
  return vim.split(table.concat(words, '', skip + 1, skip + count), '\n', { plain = true })
end

--- Replaces only the words that differ, so that the cursor and marks stay with their text.
local function replace(buf, row, old_lines, new_lines)
  if #old_lines == 0 or #new_lines == 0 or #old_lines + #new_lines > 2 * MOST_SPANS then
    return vim.api.nvim_buf_set_lines(buf, row, row + #old_lines, true, new_lines)
  end
  local old, new = tokens(old_lines), tokens(new_lines)
  local function position(count)
    local lines = lines_of(old, 0, count)
    return row + #lines - 1, #lines[#lines]
  end
  local cursor = buf == vim.api.nvim_get_current_buf() and vim.fn.line('.') or 0
  local has_cursor = row < cursor and cursor <= row + #old_lines
  for _, span in ipairs(spans(old, new, has_cursor and MOST_SPANS or 1)) do
    local first, from = position(span.old_skip)
    local last, to = position(span.old_skip + span.old_count)
    vim.api.nvim_buf_set_text(buf, first, from, last, to, lines_of(new, span.new_skip, span.new_count))
  end
end

--- The 'fileformat' that stores `text`. Where line endings are mixed, the carriage returns are part of the lines.
local function format_for(text)
  if text:find('\n', 1, true) then
    return (text:find('^\n') or text:find('[^\r]\n')) and 'unix' or 'dos'
  end
end

function M.set(buf, text)
  local options = vim.bo[buf]
  local format = format_for(text) or options.fileformat
  local old, new = vim.api.nvim_buf_get_lines(buf, 0, -1, true), vim.split(text, ENDINGS[format], { plain = true })
  local ends_in_newline = new[#new] == ''
  if ends_in_newline then
    table.remove(new)
  end
  if #new == 0 or is_empty(buf) then
    vim.api.nvim_buf_set_lines(buf, 0, -1, true, new)
  else
    for _, span in ipairs(spans(old, new, MOST_SPANS)) do
      local old_lines = vim.list_slice(old, span.old_skip + 1, span.old_skip + span.old_count)
      replace(buf, span.old_skip, old_lines, vim.list_slice(new, span.new_skip + 1, span.new_skip + span.new_count))
    end
  end
  options.fileformat, options.endofline = format, ends_in_newline
  options.modified = true -- 'endofline' alone does not set it
end

return M
