-- mini/navigate: definitions, references, symbols and renames, from the other servers.
local published = require('mini_lsp.published')
local rpc = require('mini_lsp.rpc')
local servers = require('mini_lsp.servers')
local typescript = require('mini_lsp.typescript')

local M = {}

local FINDING_MS = 3000

local START_MS = 10000

local function locations(result, convert)
  return vim.tbl_map(function(place)
    local uri = place.uri or place.targetUri
    return { uri = uri, range = servers.range(convert, uri, place.range or place.targetSelectionRange) }
  end, vim.islist(result) and result or { result })
end

local function symbols(result, convert, file, found)
  found = found or {}
  local top = { line = 0, character = 0 }
  for _, symbol in ipairs(result) do
    local place = symbol.location or { uri = file, range = symbol.selectionRange }
    table.insert(found, {
      name = symbol.name,
      kind = (vim.lsp.protocol.SymbolKind[symbol.kind] or 'symbol'):lower(),
      uri = place.uri,
      range = servers.range(convert, place.uri, place.range or { start = top, ['end'] = top }),
      extent = symbol.range and servers.range(convert, place.uri, symbol.range),
    })
    symbols(symbol.children or {}, convert, file, found)
  end
  return found
end

local function changes(result, convert)
  local by_uri = vim.empty_dict()
  local function add(uri, edits)
    by_uri[uri] = by_uri[uri] or {}
    for _, edit in ipairs(edits) do
      table.insert(by_uri[uri], { range = servers.range(convert, uri, edit.range), newText = edit.newText })
    end
  end
  for _, change in ipairs(result.documentChanges or {}) do
    if change.kind then
      error('This rename would also move, create or delete files. Use move and edit instead.', 0)
    end
    add(change.textDocument.uri, change.edits)
  end
  for uri, edits in pairs(not result.documentChanges and result.changes or {}) do
    add(uri, edits)
  end
  return { changes = by_uri }
end

local KINDS = {
  definition = { 'textDocument/definition', locations },
  references = { 'textDocument/references', locations },
  symbols = { 'textDocument/documentSymbol', symbols },
  query = { 'workspace/symbol', symbols },
  rename = { 'textDocument/rename', changes },
}

--- The first answer that holds something. For the whole project, each server knows a part, so all answer.
function M.relay(mini, params)
  local method, shape = unpack(KINDS[params.uri and params.kind or 'query'])
  local buf = params.uri and servers.load({ params.uri })[1]
  local deadline, answer, failure = vim.uv.now() + START_MS, nil, nil
  for _, client in ipairs(servers.others(buf)) do
    local ready = rpc.wait(deadline, function()
      return client.initialized
    end)
    if ready and client:supports_method(method, buf) then
      if buf and typescript.serves(client) then
        -- Until its project is loaded it answers from the one file, and a rename would miss all the others.
        typescript.diagnostics(client, buf)
      elseif params.kind == 'references' or params.kind == 'rename' then
        rpc.wait(deadline, function() -- pyright too, and it gives no sign of when it has found the other files
          return published.age_ms(client) > FINDING_MS
        end)
      end
      local position = params.position
      local ok, result = pcall(rpc.request, client, method, {
        textDocument = buf and { uri = vim.uri_from_bufnr(buf) },
        position = position and servers.converter(mini.offset_encoding, client.offset_encoding)(params.uri, position),
        context = params.kind == 'references' and { includeDeclaration = true } or nil,
        newName = params.newName,
        query = params.query,
      })
      if ok then
        local found = shape(result or {}, servers.converter(client.offset_encoding, mini.offset_encoding), params.uri)
        answer = buf and found or vim.list_extend(answer or {}, found)
        if buf and next(result or {}) then
          return answer
        end
      else
        failure = client.name .. ': ' .. result
      end
    end
  end
  return answer or (failure and error(failure, 0))
end

return M
