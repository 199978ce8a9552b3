-- This file runs at every start, so it only declares things. vim.lsp loads once the first screen is drawn.
if vim.g.loaded_mini_lsp or vim.fn.has('nvim-0.11') == 0 then
  return
end
vim.g.loaded_mini_lsp = true

vim.api.nvim_create_user_command('Mini', function(call)
  require('mini_lsp.commands').run(call)
end, {
  desc = 'Give mini a task, or open its prompt',
  nargs = '*',
  range = true,
  complete = function(word, line, column)
    return require('mini_lsp.commands').complete(word, line:sub(1, column))
  end,
})

for _, name in ipairs({
  'toggle',
  'cancel',
  'approve',
  'deny',
  'accept',
  'review',
  'diff',
  'next',
  'prev',
  'keep',
  'keep-hunk',
  'revert',
  'revert-hunk',
}) do
  vim.api.nvim_set_keymap('n', '<Plug>(mini-' .. name .. ')', '<Cmd>Mini ' .. name:gsub('-', ' ') .. '<CR>', {})
end
for name, command in pairs({ prompt = 'Mini', ask = 'Mini ask' }) do
  vim.api.nvim_set_keymap('n', '<Plug>(mini-' .. name .. ')', '<Cmd>' .. command .. '<CR>', {})
  vim.api.nvim_set_keymap('x', '<Plug>(mini-' .. name .. ')', ':' .. command .. '<CR>', { noremap = true })
end

local group = vim.api.nvim_create_augroup('mini_lsp', {})

vim.api.nvim_create_autocmd({ 'BufReadPost', 'BufNewFile', 'BufWritePost' }, {
  group = group,
  callback = function(event)
    if event.match == vim.api.nvim_buf_get_name(event.buf) then -- not `:write elsewhere`
      require('mini_lsp.disk').remember(event.buf)
    end
  end,
})

local function autostart(buf)
  if (vim.g.mini_lsp or {}).autostart ~= false then
    vim.defer_fn(function()
      require('mini_lsp.connection').autostart(buf)
    end, 100)
  end
end

vim.api.nvim_create_autocmd('BufWinEnter', {
  group = group,
  callback = function(event)
    if event.file ~= '' then
      autostart(event.buf)
    end
  end,
})
if vim.v.vim_did_enter == 1 then -- a plugin manager loaded this late
  autostart(vim.api.nvim_get_current_buf())
end
