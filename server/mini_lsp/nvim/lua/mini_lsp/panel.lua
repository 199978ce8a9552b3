-- The transcript's buffer and window. It folds by drawing less: Neovim does not update real folds while the user
-- is in Insert mode, which is where they are while mini works.
local disk = require('mini_lsp.disk')
local rows = require('mini_lsp.rows')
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

--- The rows of the entries that changed, and how many of the drawn rows stand above them.
local function changed_rows(session)
  local entries, first_changed = session.transcript.entries, session.transcript.first_changed
  local above = #session.rows
  while above > 0 and session.rows[above].entry.index >= first_changed do
    above = above - 1
  end
  local changed = {}
  for index = first_changed, #entries do
    vim.list_extend(changed, rows.of(entries[index], entries[index - 1]))
  end
  return changed, above
end

local function look_alike(row, other)
  return row and other and row.text == other.text and row.highlight == other.highlight
end

--- Brings `session.rows` up to date, and returns how many of them, from the top, look as they did.
local function update_rows(session)
  local changed, above = changed_rows(session)
  local alike = 0
  while look_alike(session.rows[above + alike + 1], changed[alike + 1]) do
    alike = alike + 1
  end
  for index = #session.rows, above + 1, -1 do
    session.rows[index] = nil
  end
  vim.list_extend(session.rows, changed)
  session.transcript.first_changed = #session.transcript.entries + 1
  return above + alike
end

local function forget_rows(session)
  session.rows, session.transcript.first_changed = {}, 1
end

local function render(session)
  local buf = session.buf
  if not (buf and vim.api.nvim_buf_is_loaded(buf)) then
    return
  end
  if vim.api.nvim_buf_line_count(buf) < #session.rows then -- :edit has emptied it
    forget_rows(session)
  end
  local following = vim.tbl_filter(function(win)
    return vim.api.nvim_win_get_cursor(win)[1] >= #session.rows
  end, vim.fn.win_findbuf(buf))
  local unchanged = update_rows(session) -- those lines are left alone, and the cursor with them
  local lines = vim.tbl_map(function(row)
    return row.text
  end, vim.list_slice(session.rows, unchanged + 1))
  vim.api.nvim_buf_clear_namespace(buf, namespace, unchanged, -1)
  M.fill(buf, unchanged, lines)
  for index = unchanged + 1, #session.rows do
    local row = session.rows[index]
    if row.highlight then
      vim.api.nvim_buf_set_extmark(buf, namespace, index - 1, 0, { end_col = #row.text, hl_group = row.highlight })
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

local function set_unfolded(session, entries, unfolded)
  local here = row_at_cursor(session).entry
  for _, entry in ipairs(entries) do
    transcript.set_unfolded(session.transcript, entry.id, unfolded)
  end
  render(session)
  for line, row in ipairs(session.rows) do
    if row.entry.id == here.id and row.text ~= '' then
      return vim.api.nvim_win_set_cursor(0, { line, 0 })
    end
  end
end

local function toggle_fold(session)
  local entry = row_at_cursor(session).entry
  set_unfolded(session, { entry }, not entry.unfolded)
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
    M.visit(vim.uri_to_fname(row.entry.uri), row.entry.line and row.entry.line + 1)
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
  session.buf = buf
  forget_rows(session)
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
      if session.question and session.question.id == row.entry.question then
        session.question.answer(row.option)
      end
    elseif not jump(session) then
      toggle_fold(session)
    end
  end)
  for _, keys in ipairs({ '<Tab>', 'za' }) do
    map(keys, 'Fold or unfold', function()
      toggle_fold(session)
    end)
  end
  for keys, unfolded in pairs({ zo = true, zc = false }) do
    map(keys, 'Fold or unfold', function()
      set_unfolded(session, { row_at_cursor(session).entry }, unfolded)
    end)
  end
  for keys, unfolded in pairs({ zR = true, zM = false }) do
    map(keys, 'Fold or unfold all', function()
      set_unfolded(session, session.transcript.entries, unfolded)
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

--- Only the user's own request opens the window: once they close it, they get a line instead.
local function announce(session, entry)
  if entry.kind == 'prompt' and vim.fn.getcmdwintype() == '' then
    M.open(session)
  end
  local win = M.window_of(session.buf)
  if win then
    if (entry.kind == 'prompt' or entry.kind == 'question') and win ~= vim.api.nvim_get_current_win() then
      follow(session, win)
    end
  elseif entry.kind == 'question' then
    M.say('a question waits in :Mini toggle. ' .. entry.title, 'warning')
  elseif entry.kind == 'notice' and entry.level ~= 'info' then
    M.say(entry.text, entry.level)
  end
end

--- Says how a task ended, if the window is closed.
function M.announce_end(session, outcome)
  if not M.window_of(session.buf) then
    M.say(outcome.status .. '. ' .. outcome.text, outcome.status ~= 'done')
  end
end

--- Shows a `mini/update`.
function M.update(session, update)
  local is_new = update.type == 'put' and not session.transcript.by_id[update.entry.id]
  transcript.apply(session.transcript, update)
  M.draw(session)
  if is_new then
    announce(session, update.entry)
  end
end

--- Says something, and puts it in the transcript too if the line cannot hold it.
function M.tell(session, text, level)
  if M.say(text, level) then
    return true
  end
  transcript.add_own(session.transcript, { kind = 'notice', text = text, level = level })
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
