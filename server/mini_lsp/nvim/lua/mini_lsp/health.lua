-- :checkhealth mini_lsp
local M = {}

local function check_server()
  local program = require('mini_lsp.connection').command_line()[1]
  if vim.fn.executable(program) == 0 then
    return vim.health.error('Cannot run ' .. program, 'Install mini-lsp, then run `mini-lsp setup nvim`.')
  end
  vim.health.ok('The server is ' .. vim.fn.exepath(program))
  if vim.fs.basename(program):find('^mini%-lsp') then -- a wrapper may not have the subcommand
    local doctor = vim.system({ program, 'doctor' }, { text = true }):wait(30000)
    local report = doctor.code == 0 and vim.health.ok or vim.health.warn
    report('mini-lsp doctor\n' .. vim.trim((doctor.stdout or '') .. (doctor.stderr or '')))
  end
end

function M.check()
  vim.health.start('mini-lsp')
  if vim.fn.has('nvim-0.11') == 0 then
    return vim.health.error('The plugin needs Neovim 0.11 or later.')
  end
  check_server()
  for root, session in pairs(require('mini_lsp.session').all) do
    if session.client then
      vim.health.ok(('Running in %s, with %d buffers'):format(root, vim.tbl_count(session.client.attached_buffers)))
    else
      vim.health.warn('Not running in ' .. root, { ':Mini restart', 'Read ' .. vim.lsp.log.get_filename() })
    end
  end
  local names = vim.tbl_map(function(client)
    return client.name
  end, require('mini_lsp.servers').others())
  vim.health.info(
    'Diagnostics and navigation come from: ' .. (#names > 0 and table.concat(names, ', ') or 'no server yet')
  )
end

return M
