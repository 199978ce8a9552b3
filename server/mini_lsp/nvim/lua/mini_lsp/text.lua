-- A buffer's exact text: its lines, with the line endings and the final newline that a save would give them.
local M = {}

local ENDINGS = { unix = '\n', dos = '\r\n', mac = '\r' }
local MOST_SPANS = 100 -- more are joined, since each change costs the LSP clients a pass over the buffer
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

--- Where two lists of strings differ, as `old_count` items after `old_skip` and the same for `new`.
local function spans(old, new)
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
  return found
end

--- Joins neighbouring spans, but none at or across one of the `spared` items.
local function joined(found, spared)
  local result = {}
  for _, span in ipairs(found) do
    local last = result[#result]
    local function is_between(item)
      return last.old_skip <= item and item <= span.old_skip + span.old_count + 1
    end
    if last and not vim.iter(spared):any(is_between) then
      last.old_count = span.old_skip + span.old_count - last.old_skip
      last.new_count = span.new_skip + span.new_count - last.new_skip
    else
      table.insert(result, span)
    end
  end
  return result
end

--- The line and column, from 1, of the cursor in each window of the buffer, and of a Visual selection's other end.
--- A hidden buffer has the line that it was left at.
local function cursors(buf)
  local found = {}
  local info = vim.fn.getbufinfo(buf)[1]
  if #info.windows == 0 and info.lnum > 1 then
    table.insert(found, { line = info.lnum, column = 1 })
  end
  for _, win in ipairs(vim.fn.win_findbuf(buf)) do
    local line, column = unpack(vim.api.nvim_win_get_cursor(win))
    table.insert(found, { line = line, column = column + 1 })
  end
  if buf == vim.api.nvim_get_current_buf() then
    table.insert(found, { line = vim.fn.line('v'), column = vim.fn.col('v') })
  end
  return found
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

--- Where each of the words begins, and then where the last one ends: the rows from `row`, and the columns from 0.
local function positions(words, row)
  local rows, columns = { row }, { 0 }
  for index, word in ipairs(words) do
    rows[index + 1] = word == '\n' and rows[index] + 1 or rows[index]
    columns[index + 1] = word == '\n' and 0 or columns[index] + #word
  end
  return rows, columns
end

local function word_under(cursor, rows, columns)
  local index = #rows
  while rows[index] >= cursor.line or (rows[index] == cursor.line - 1 and columns[index] >= cursor.column) do
    index = index - 1
  end
  return index
end

--- Neovim leaves an Insert mode cursor that stands just after the replaced text at its old column.
local function set_text(buf, start_row, start_column, end_row, end_column, lines)
  local is_after = buf == vim.api.nvim_get_current_buf()
    and vim.fn.mode():find('^[iR]')
    and (start_row < end_row or start_column < end_column)
    and vim.deep_equal(vim.api.nvim_win_get_cursor(0), { end_row + 1, end_column })
  vim.api.nvim_buf_set_text(buf, start_row, start_column, end_row, end_column, lines)
  if is_after then
    vim.api.nvim_win_set_cursor(0, { start_row + #lines, (#lines == 1 and start_column or 0) + #lines[#lines] })
  end
end

--- Replaces only the words that differ, so that cursors and marks stay with their text.
local function replace(buf, row, old_lines, new_lines, all_cursors)
  local inside = vim.tbl_filter(function(cursor)
    return row < cursor.line and cursor.line <= row + #old_lines
  end, all_cursors)
  if #old_lines == 0 or #new_lines == 0 or (#inside == 0 and #old_lines + #new_lines > 2 * MOST_SPANS) then
    return vim.api.nvim_buf_set_lines(buf, row, row + #old_lines, true, new_lines)
  end
  local old, new = tokens(old_lines), tokens(new_lines)
  local rows, columns = positions(old, row)
  local found = spans(old, new)
  if #inside == 0 or #found > MOST_SPANS then
    local spared = vim.tbl_map(function(cursor)
      return word_under(cursor, rows, columns)
    end, inside)
    found = joined(found, spared)
  end
  for span in vim.iter(found):rev() do
    local first, last = span.old_skip + 1, span.old_skip + span.old_count + 1
    local lines = lines_of(new, span.new_skip, span.new_count)
    set_text(buf, rows[first], columns[first], rows[last], columns[last], lines)
  end
end

local function change_lines(buf, old, new)
  local found, places = spans(old, new), cursors(buf)
  if #found > MOST_SPANS then
    local spared = vim.tbl_map(function(cursor)
      return cursor.line
    end, places)
    found = joined(found, spared)
  end
  for span in vim.iter(found):rev() do
    local old_lines = vim.list_slice(old, span.old_skip + 1, span.old_skip + span.old_count)
    local new_lines = vim.list_slice(new, span.new_skip + 1, span.new_skip + span.new_count)
    replace(buf, span.old_skip, old_lines, new_lines, places)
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
    change_lines(buf, old, new)
  end
  options.fileformat, options.endofline = format, ends_in_newline
  options.modified = true -- 'endofline' alone does not set it
end

return M
