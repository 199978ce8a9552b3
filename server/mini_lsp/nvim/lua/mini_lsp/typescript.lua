-- TypeScript's language servers publish a file's errors in parts, with no version, and say nothing when it stays clean.
-- Asking the tsserver behind them gives an exact answer.
local rpc = require('mini_lsp.rpc')

local M = {}

local COMMAND = 'typescript.tsserverRequest'
local SEVERITIES = { error = 1, warning = 2 }

local function position(place)
  return { line = place.line - 1, character = place.offset - 1 }
end

function M.serves(client)
  local provider = client.server_capabilities.executeCommandProvider
  return type(provider) == 'table' and vim.list_contains(provider.commands or {}, COMMAND)
end

--- In LSP's form, or nil if it gives none. It answers once the file's project is loaded.
function M.diagnostics(client, buf)
  local found = {}
  for _, request in ipairs({ 'syntacticDiagnosticsSync', 'semanticDiagnosticsSync' }) do
    local params = { command = COMMAND, arguments = { request, { file = vim.uri_from_bufnr(buf) } } }
    local ok, response = pcall(rpc.request, client, 'workspace/executeCommand', params)
    if not (ok and type(response) == 'table' and response.body) then
      return nil
    end
    for _, item in ipairs(response.body) do
      table.insert(found, {
        range = { start = position(item.start), ['end'] = position(item['end']) },
        severity = SEVERITIES[item.category] or vim.diagnostic.severity.HINT,
        message = item.text,
        code = item.code,
      })
    end
  end
  return found
end

return M
