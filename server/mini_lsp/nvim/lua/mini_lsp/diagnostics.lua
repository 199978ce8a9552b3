-- mini/diagnostics: what the other servers say about files, once they have seen their present text.
local disk = require('mini_lsp.disk')
local rpc = require('mini_lsp.rpc')
local servers = require('mini_lsp.servers')

local M = {}

local PUSH, PULL = 'textDocument/publishDiagnostics', 'textDocument/diagnostic'

--- By client id: { [buf] = the version that it last reported on, reports = whether it does, once that is known }.
local heard = {}

local function version(buf)
  return vim.lsp.util.buf_versions[buf]
end

--- DiagnosticChanged says neither which server reported nor on which text, so this listens to the client itself.
local function listen(client)
  if heard[client.id] or client.name == 'mini_lsp' then
    return
  end
  local seen, own = {}, client.handlers[PUSH]
  heard[client.id] = seen
  client.handlers = vim.tbl_extend('force', client.handlers, {
    [PUSH] = function(failure, params, ...)
      local buf = disk.find(params.uri)
      if buf then
        seen[buf] = type(params.version) == 'number' and params.version or version(buf)
      end
      seen.reports = true
      return (own or vim.lsp.handlers[PUSH])(failure, params, ...)
    end,
  })
end

--- A function that says whether `client` has reported on the buffer as it is now, and asks if it must be asked.
local function watch(client, buf)
  local flushed, request, pulled
  return function()
    if not client.initialized then
      return false
    elseif not flushed then
      flushed = true
      rpc.flush(client)
    end
    if not client:supports_method(PULL, buf) then
      return heard[client.id].reports == false or heard[client.id][buf] == version(buf)
    end
    if not pulled and (not request or (client.requests[request] or {}).type ~= 'pending') then
      -- Neovim pulls only for buffers on screen, and cancels our request when it does.
      local provider = rpc.plain(client.server_capabilities.diagnosticProvider)
      local params = { textDocument = { uri = vim.uri_from_bufnr(buf) }, identifier = provider and provider.identifier }
      request = select(
        2,
        client:request(PULL, params, function(failure, ...)
          if not failure then
            pulled = true
            (client.handlers[PULL] or vim.lsp.handlers[PULL])(failure, ...)
          end
        end, buf)
      )
    end
    return pulled
  end
end

local function report(mini, buf, uri, fresh)
  local convert = servers.converter('utf-8', mini.offset_encoding)
  local diagnostics = vim.tbl_map(function(found)
    local range = {
      start = { line = found.lnum, character = found.col },
      ['end'] = { line = found.end_lnum, character = found.end_col },
    }
    return {
      range = servers.range(convert, uri, range),
      severity = found.severity,
      message = found.message,
      source = found.source,
      code = found.code,
    }
  end, vim.diagnostic.get(buf))
  return { uri = uri, fresh = fresh, diagnostics = diagnostics }
end

local function known(mini)
  local reports = {}
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    if vim.bo[buf].buftype == '' and next(vim.diagnostic.count(buf)) then
      table.insert(reports, report(mini, buf, vim.uri_from_bufnr(buf), true))
    end
  end
  return reports
end

--- All diagnostics on these lines (from 0), in LSP's form.
function M.on_lines(buf, first, last)
  return vim.lsp.diagnostic.from(vim.tbl_filter(function(found)
    return found.lnum <= last and found.end_lnum >= first
  end, vim.diagnostic.get(buf)))
end

--- Neovim asks a server for code actions with that server's own diagnostics, and "fix this" is for everyone else's.
function M.share_with(mini)
  local request = mini.request
  mini.request = function(self, method, params, ...)
    local buf = method == 'textDocument/codeAction' and disk.find(params.textDocument.uri)
    if buf then
      local context = { diagnostics = M.on_lines(buf, params.range.start.line, params.range['end'].line) }
      params = vim.tbl_extend('force', params, { context = vim.tbl_extend('force', params.context or {}, context) })
    end
    return request(self, method, params, ...)
  end
end

function M.collect(mini, params)
  if #params.uris == 0 then
    return known(mini)
  end
  local deadline, bufs, waiting = vim.uv.now() + params.timeout, servers.load(params.uris), {}
  for _, buf in ipairs(bufs) do
    for _, client in ipairs(servers.others(buf)) do
      listen(client)
      table.insert(waiting, { client = client, buf = buf, done = watch(client, buf) })
    end
  end
  rpc.wait(deadline, function()
    waiting = vim.tbl_filter(function(item)
      return vim.api.nvim_buf_is_loaded(item.buf) and not item.done()
    end, waiting)
    return #waiting == 0
  end)
  local late, reports = {}, {}
  for _, item in ipairs(waiting) do
    late[item.buf] = true
    if item.client.initialized and params.timeout > 0 then
      -- Some servers only complete or format. One that has never reported is waited for once.
      heard[item.client.id].reports = heard[item.client.id].reports or false
    end
  end
  for index, buf in ipairs(bufs) do
    local served = vim.iter(servers.others(buf)):any(function(client)
      return late[buf] or client:supports_method(PULL, buf) or (heard[client.id] or {}).reports
    end)
    if served then
      table.insert(reports, report(mini, buf, params.uris[index], not late[buf]))
    end
  end
  return reports
end

vim.api.nvim_create_autocmd('LspAttach', {
  group = vim.api.nvim_create_augroup('mini_lsp.diagnostics', {}),
  callback = function(event)
    local client = vim.lsp.get_client_by_id(event.data.client_id)
    listen(client)
    if heard[client.id] then
      heard[client.id][event.buf] = nil -- versions start again with each didOpen
    end
  end,
})
for _, client in ipairs(servers.others()) do -- these may have reported before anyone listened
  listen(client)
  for buf in pairs(client.attached_buffers) do
    if #vim.diagnostic.get(buf, { namespace = vim.lsp.diagnostic.get_namespace(client.id) }) > 0 then
      heard[client.id][buf], heard[client.id].reports = version(buf), true
    end
  end
end

return M
