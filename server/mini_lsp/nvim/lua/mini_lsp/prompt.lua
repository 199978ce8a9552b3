-- The multi-line prompt under the transcript, with completion of @file and /skill.
local connection = require('mini_lsp.connection')
local panel = require('mini_lsp.panel')

local M = {}

local function candidates(session, word, at_start)
  if word:sub(1, 1) == '@' then
    return vim.tbl_map(function(path)
      return { word = '@' .. path, equal = 1 } -- the server has matched them, more loosely than Neovim would
    end, connection.request(session, 'mini/files', { query = word:sub(2) }))
  elseif word:sub(1, 1) == '/' and at_start then
    return vim.tbl_map(function(skill)
      return { word = '/' .. skill.name, menu = skill.description:sub(1, 60) }
    end, connection.request(session, 'mini/skills'))
  end
end

local function complete(session)
  local function typed()
    return vim.api.nvim_get_current_line():sub(1, vim.fn.col('.') - 1)
  end
  local before = typed()
  local word = before:match('%S*$')
  if vim.fn.complete_info({ 'selected' }).selected >= 0 or word == vim.v.completed_item.word then
    return
  end
  local ok, items = pcall(candidates, session, word, word == before and vim.fn.line('.') == 1)
  if
    ok
    and items
    and vim.api.nvim_get_current_buf() == session.prompt
    and vim.fn.mode() == 'i'
    and typed() == before
  then
    if vim.fn.complete_info({ 'selected' }).selected < 0 then
      vim.fn.complete(#before - #word + 1, items)
    end
  end
end

local function send(session)
  local buf = session.prompt
  local lines = vim.api.nvim_buf_get_lines(buf, 0, -1, true)
  local text = vim.trim(table.concat(lines, '\n'))
  if text == '' then
    return
  end
  vim.cmd.stopinsert()
  vim.schedule(function() -- after Insert mode has ended, which would move the cursor of the window we return to
    vim.api.nvim_buf_set_lines(buf, 0, -1, true, {})
    if vim.api.nvim_win_is_valid(session.origin) and session.origin ~= panel.window_of(buf) then
      vim.api.nvim_set_current_win(session.origin)
    end
    if panel.window_of(buf) then
      vim.api.nvim_win_close(panel.window_of(buf), true)
    end
    session.submit(text, function()
      vim.api.nvim_buf_set_lines(buf, 0, 0, true, lines)
    end)
  end)
end

local function create(session)
  local buf = panel.scratch(session, 'prompt', 'mini_lsp_prompt')
  session.prompt = buf
  vim.bo[buf].completeopt = 'menuone,noselect'
  panel.map_common(session, buf)
  for keys, modes in pairs({ ['<CR>'] = 'n', ['<C-s>'] = { 'n', 'i' } }) do
    vim.keymap.set(modes, keys, function()
      send(session)
    end, { buffer = buf, desc = 'Send the prompt' })
  end
  vim.keymap.set(
    'i',
    '<Tab>',
    'pumvisible() ? "<C-n>" : "<Tab>"',
    { buffer = buf, expr = true, replace_keycodes = false }
  )
  local asked
  vim.api.nvim_create_autocmd({ 'TextChangedI', 'TextChangedP' }, {
    buffer = buf,
    callback = function()
      if asked ~= vim.api.nvim_get_current_line() then -- showing the menu counts as a change too
        asked = vim.api.nvim_get_current_line()
        coroutine.wrap(complete)(session)
      end
    end,
  })
end

--- Opens the prompt. `submit` gets the text, and a function that puts it back if it could not be sent.
function M.open(session, title, submit)
  if not (session.prompt and vim.api.nvim_buf_is_loaded(session.prompt)) then
    create(session)
  end
  session.origin, session.submit = vim.api.nvim_get_current_win(), submit
  local above = panel.open(session)
  local win = panel.window_of(session.prompt)
    or panel.split(session.prompt, { split = 'below', win = above, height = 6 }, panel.PLAIN)
  vim.wo[win][0].winbar = ' ' .. title:gsub('%%', '%%%%') .. '%=CTRL-S sends '
  vim.wo[win][0].statusline = ' @file  /skill'
  vim.api.nvim_set_current_win(win)
  vim.cmd('startinsert!')
  connection.request(session, 'mini/warm')
end

return M
