-- The transcript's buffer and window. It folds by drawing less: Neovim does not update real folds while the user
-- is in Insert mode, which is where they are while mini works.
local disk = require('mini_lsp.disk')
local transcript = require('mini_lsp.transcript')

local M = {}

local namespace = vim.api.nvim_create_namespace('mini_lsp.panel')
local FRAME_MS = 30

local function define_highlights()
  for name, link in pairs({
    Prompt = 'Title',
    Call = 'Function',
    Question = 'WarningMsg',
    Detail = 'String',
    Muted = 'Comment',
    Warning = 'DiagnosticWarn',
    Error = 'DiagnosticError',
  }) do
    vim.api.nvim_set_hl(0, 'MiniLsp' .. name, { link = link, default = true })
  end
end

--- One line that fits: a longer message would stop the editor at "Press ENTER".
function M.say(text, level)
  local line = 'mini: ' .. vim.fn.strtrans((text:gsub('[%s%z]+', ' '):sub(1, 1000)))
  local whole = vim.fn.strdisplaywidth(line) < vim.v.echospace
  while #line > 0 and vim.fn.strdisplaywidth(line) >= vim.v.echospace do
    line = vim.fn.slice(line, 0, -1)
  end
  vim.notify(whole and line or line .. '…', level and vim.log.levels.WARN or vim.log.levels.INFO)
  return whole
end

--- A buffer's window in this tab page, or nil.
function M.window_of(buf)
  local win = buf and vim.fn.bufwinid(buf) or -1
  return win ~= -1 and win or nil
end

--- A buffer that belongs to a session and to no file.
function M.scratch(session, name, filetype)
  local buf = vim.api.nvim_create_buf(false, true)
  name = 'mini-lsp://' .. session.root .. '/' .. name
  if vim.fn.bufexists(name) == 1 then
    vim.api.nvim_buf_delete(vim.fn.bufadd(name), { force = true })
  end
  vim.api.nvim_buf_set_name(buf, name)
  vim.b[buf].mini_lsp_root = session.root
  vim.bo[buf].filetype = filetype
  return buf
end

function M.fill(buf, first, lines)
  vim.bo[buf].modifiable = true
  vim.api.nvim_buf_set_lines(buf, first, -1, false, lines)
  vim.bo[buf].modifiable = false
end

--- The window in which the user last had a file.
function M.file_window()
  local candidates = { vim.api.nvim_get_current_win(), vim.fn.win_getid(vim.fn.winnr('#')) }
  return vim.iter(vim.list_extend(candidates, vim.api.nvim_tabpage_list_wins(0))):find(function(win)
    return win ~= 0 and vim.fn.win_gettype(win) == '' and vim.bo[vim.api.nvim_win_get_buf(win)].buftype == ''
  end)
end

function M.visit(path, line)
  local buf, win = disk.load(vim.uri_from_fname(path)), M.file_window()
  vim.bo[buf].buflisted = true
  vim.api.nvim_set_current_win(
    M.window_of(buf) or win or vim.api.nvim_open_win(buf, true, { split = 'left', win = -1 })
  )
  vim.cmd("normal! m'")
  vim.cmd('hide buffer ' .. buf)
  if line then
    vim.api.nvim_win_set_cursor(0, { math.max(1, math.min(line, vim.api.nvim_buf_line_count(buf))), 0 })
  end
end

local function follow(session, win)
  local last = session.rows[#session.rows]
  vim.api.nvim_win_set_cursor(win, { math.max(#session.rows, 1), last and #last.text or 0 })
end

local function render(session)
  local buf, rows, log = session.buf, session.rows, session.transcript
  if not (buf and vim.api.nvim_buf_is_loaded(buf)) then
    return
  end
  if vim.api.nvim_buf_line_count(buf) < #rows then -- :edit has emptied it
    rows, log.changed = {}, 1
    session.rows = rows
  end
  local following = vim.tbl_filter(function(win)
    return vim.api.nvim_win_get_cursor(win)[1] >= #rows
  end, vim.fn.win_findbuf(buf))
  local kept, fresh = #rows, {}
  while kept > 0 and rows[kept].entry.index >= log.changed do
    kept = kept - 1
  end
  for index = log.changed, #log.entries do
    vim.list_extend(fresh, transcript.rows(log, log.entries[index]))
  end
  log.changed = #log.entries + 1
  local same, total = kept, kept + #fresh -- lines that look as they did are left alone, and the cursor with them
  for offset, row in ipairs(fresh) do
    local old = rows[kept + offset]
    if same == kept + offset - 1 and old and old.text == row.text and old.highlight == row.highlight then
      same = same + 1
    end
    rows[kept + offset] = row
  end
  for index = #rows, total + 1, -1 do
    rows[index] = nil
  end
  local lines = vim.tbl_map(function(row)
    return row.text
  end, vim.list_slice(rows, same + 1))
  vim.api.nvim_buf_clear_namespace(buf, namespace, same, -1)
  M.fill(buf, same, lines)
  for index = same + 1, total do
    if rows[index].highlight then
      local mark = { end_col = #rows[index].text, hl_group = rows[index].highlight }
      vim.api.nvim_buf_set_extmark(buf, namespace, index - 1, 0, mark)
    end
  end
  for _, win in ipairs(following) do
    follow(session, win)
  end
end

--- Draws soon, once for all that arrives until then.
function M.draw(session)
  if not session.drawing then
    session.drawing = true
    vim.defer_fn(function()
      session.drawing = false
      render(session)
    end, FRAME_MS)
  end
end

local function row_at_cursor(session)
  return session.rows[vim.fn.line('.')] or { entry = {}, text = '' }
end

--- Opens, closes or (with nil) toggles entries.
local function fold(session, entries, open)
  local here = row_at_cursor(session).entry
  for _, entry in ipairs(vim.tbl_filter(transcript.foldable, entries)) do
    entry.open = open or (open == nil and not entry.open)
    transcript.touch(session.transcript, entry)
  end
  render(session)
  for line, row in ipairs(session.rows) do
    if row.entry == here and row.text ~= '' then
      return vim.api.nvim_win_set_cursor(0, { line, 0 })
    end
  end
end

--- Goes to the `path:line` under the cursor, else to the file of the call there.
local function jump(session)
  local row = row_at_cursor(session)
  local name = vim.fn.expand('<cfile>'):gsub('%.+$', '')
  local path = vim.fn.isabsolutepath(name) == 1 and name or vim.fs.joinpath(session.root, name)
  if vim.fn.filereadable(path) == 1 and not (row.entry.uri and path == vim.uri_to_fname(row.entry.uri)) then
    local line = row.text:match(vim.pesc(name) .. '[:"#][, Lline]*(%d+)', math.max(1, vim.fn.col('.') - #name))
    M.visit(path, tonumber(line))
  elseif row.entry.uri and vim.fn.filereadable(vim.uri_to_fname(row.entry.uri)) == 1 then
    M.visit(vim.uri_to_fname(row.entry.uri), tonumber((row.entry.diff or ''):match('\n@@ %S+ %+(%d+)')))
  else
    return false
  end
  return true
end

--- The keys that the transcript and the prompt share.
function M.map_common(session, buf)
  vim.keymap.set('n', 'q', '<Cmd>Mini toggle<CR>', { buffer = buf, nowait = true, desc = 'Close the transcript' })
  vim.keymap.set('n', '<C-c>', '<Cmd>Mini cancel<CR>', { buffer = buf, desc = 'Stop the task' })
  for number = 1, 7 do
    vim.keymap.set('n', 'g' .. number, function()
      if session.question and session.question.options[number] then
        session.question.answer(session.question.options[number])
      end
    end, { buffer = buf, desc = 'Answer the question' })
  end
end

local function create(session)
  local buf = M.scratch(session, 'transcript', 'mini_lsp')
  session.buf, session.rows, session.transcript.changed = buf, {}, 1
  vim.bo[buf].undolevels = -1
  define_highlights()
  pcall(vim.treesitter.start, buf, 'markdown') -- some distributions package the parsers apart
  local function map(keys, desc, action)
    vim.keymap.set('n', keys, action, { buffer = buf, desc = desc })
  end
  M.map_common(session, buf)
  map('i', 'Write a prompt', '<Cmd>Mini<CR>')
  map('gf', 'Go to the file', function()
    return jump(session) or M.say('No file here.')
  end)
  map('<CR>', 'Answer, go to the file, or unfold', function()
    local row = row_at_cursor(session)
    if row.option then
      row.entry.answer(row.option)
    elseif not jump(session) then
      fold(session, { row.entry })
    end
  end)
  for keys, open in pairs({ ['<Tab>'] = {}, za = {}, zo = { true }, zc = { false } }) do
    map(keys, 'Fold or unfold', function()
      fold(session, { row_at_cursor(session).entry }, open[1])
    end)
  end
  for keys, open in pairs({ zR = true, zM = false }) do
    map(keys, 'Fold or unfold all', function()
      fold(session, session.transcript.entries, open)
    end)
  end
end

--- Splits off a plain window without entering it. The others get their sizes back when it closes.
function M.split(buf, config, options)
  local layout, sizes = vim.fn.winlayout(), vim.fn.winrestcmd()
  local win = vim.api.nvim_open_win(buf, false, config)
  for name, value in pairs(options) do
    vim.wo[win][0][name] = value
  end
  vim.api.nvim_create_autocmd('WinClosed', {
    pattern = tostring(win),
    once = true,
    callback = vim.schedule_wrap(function()
      if vim.deep_equal(layout, vim.fn.winlayout()) then
        vim.cmd(sizes)
      end
    end),
  })
  return win
end

M.PLAIN = {
  number = false,
  relativenumber = false,
  signcolumn = 'no',
  foldcolumn = '0',
  statuscolumn = '',
  colorcolumn = '',
  foldenable = false,
  list = false,
  spell = false,
  diff = false,
  scrollbind = false,
  cursorbind = false,
  conceallevel = 0, -- a question must show all of its command
  wrap = true,
  linebreak = true,
  breakindent = true,
  smoothscroll = true,
  winfixbuf = true,
  winfixwidth = true,
}

function M.open(session)
  if not (session.buf and vim.api.nvim_buf_is_loaded(session.buf)) then
    create(session)
  end
  local win = M.window_of(session.buf)
  if not win then
    local width = (vim.g.mini_lsp or {}).width or math.min(80, math.floor(vim.o.columns * 0.4))
    local options = vim.tbl_extend('force', M.PLAIN, { statusline = " %{v:lua.require'mini_lsp'.statusline()}" })
    win = M.split(session.buf, { split = 'right', win = -1, width = width }, options)
    render(session)
    follow(session, win)
  end
  return win
end

function M.close(session)
  for _, buf in pairs({ session.prompt, session.buf }) do
    if M.window_of(buf) then
      vim.api.nvim_win_close(M.window_of(buf), true)
    end
  end
end

--- Adds an event. Only the user's own request opens the window: once they close it, they get a line instead.
function M.add(session, event)
  transcript.add(session.transcript, event)
  M.draw(session)
  if event.type == 'prompt' and vim.fn.getcmdwintype() == '' then
    M.open(session)
  end
  local win = M.window_of(session.buf)
  if win then
    if (event.type == 'prompt' or event.type == 'question') and win ~= vim.api.nvim_get_current_win() then
      follow(session, win)
    end
  elseif event.type == 'question' then
    M.say('a question waits in :Mini toggle. ' .. event.title, 'warning')
  elseif event.type == 'end' then
    M.say(event.status .. '. ' .. event.text, event.status ~= 'done')
  elseif event.type == 'notice' and event.level ~= 'info' then
    M.say(event.text, event.level)
  end
end

--- Says something, and puts it in the transcript too if the line cannot hold it.
function M.tell(session, text, level)
  if M.say(text, level) then
    return true
  end
  transcript.add(session.transcript, { type = 'notice', text = text, level = level })
  M.draw(session)
end

--- Lets :quit in the last file's window leave Neovim, as it would without mini's windows.
local function before_quit()
  local ours, others = {}, {}
  for _, win in ipairs(vim.api.nvim_tabpage_list_wins(0)) do
    if vim.fn.win_gettype(win) ~= 'popup' then
      table.insert(vim.b[vim.api.nvim_win_get_buf(win)].mini_lsp_root and ours or others, win)
    end
  end
  if #others == 1 and others[1] == vim.api.nvim_get_current_win() then
    for _, win in ipairs(ours) do
      vim.api.nvim_win_close(win, true)
    end
  end
end

local group = vim.api.nvim_create_augroup('mini_lsp.panel', {})
vim.api.nvim_create_autocmd('QuitPre', { group = group, callback = before_quit })
vim.api.nvim_create_autocmd('ColorScheme', { group = group, callback = define_highlights })

return M
