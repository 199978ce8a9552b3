-- mini/diagnostics: what the other servers say about files, once they have seen their present text.
local disk = require('mini_lsp.disk')
local published = require('mini_lsp.published')
local rpc = require('mini_lsp.rpc')
local servers = require('mini_lsp.servers')
local typescript = require('mini_lsp.typescript')

local M = {}

local PULL = 'textDocument/diagnostic'
local RETRY_MS = 200

--- Neovim itself pulls only for buffers on screen, and cancels this request when it does.
local function pull(client, buf, deadline)
  local provider = rpc.plain(client.server_capabilities.diagnosticProvider)
  local identifier = type(provider) == 'table' and provider.identifier or nil
  local params = { textDocument = { uri = vim.uri_from_bufnr(buf) }, identifier = identifier }
  local items
  local function answered()
    return items ~= nil
  end
  while not items and vim.uv.now() < deadline and not client:is_stopped() do
    local _, request = client:request(PULL, params, function(failure, result)
      items = items or (not failure and result and rpc.plain(result).items) or nil
    end, buf)
    rpc.wait(deadline, function()
      return answered() or (client.requests[request] or {}).type ~= 'pending'
    end)
    rpc.wait(math.min(deadline, vim.uv.now() + RETRY_MS), answered)
  end
  return items
end

--- Fills in `answer`: `fresh` once the client has reported on the buffer as it is now, `items` if it had to be asked,
--- and `is_all` if those include what it publishes.
local function ask(client, buf, deadline, answer)
  local function is_ready()
    return client.initialized
  end
  if not rpc.wait(deadline, is_ready) then
    return
  end
  rpc.await(vim.schedule) -- a server that has just started is yet to be sent the buffer
  rpc.flush(client)
  if typescript.serves(client) then
    answer.items = typescript.diagnostics(client, buf)
    answer.is_all = answer.items ~= nil
  end
  rpc.await(vim.schedule) -- LspNotify comes a turn after the flush
  rpc.wait(deadline, function() -- a server may register for pulls at any time
    answer.fresh = answer.is_all or published.fresh(client, buf)
    return answer.fresh or client:supports_method(PULL, buf) or not published.expected(client)
  end)
  if not answer.is_all and client:supports_method(PULL, buf) then
    answer.fresh = false
    answer.items = pull(client, buf, deadline)
    answer.fresh = answer.items ~= nil
  end
end

local function is_checker(client, buf)
  return not client.initialized
    or typescript.serves(client)
    or client:supports_method(PULL, buf)
    or published.expected(client)
end

--- Those of Neovim's diagnostics that `keep` takes, in LSP's form.
local function stored(mini, buf, keep)
  local convert, uri = servers.converter('utf-8', mini.offset_encoding), vim.uri_from_bufnr(buf)
  return vim.tbl_map(function(found)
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
  end, vim.tbl_filter(keep, vim.diagnostic.get(buf)))
end

--- What Neovim has pulled may be old, so the answers stand in its place. Nil if no server checks the buffer.
local function report(mini, buf, uri, answers)
  local diagnostics, namespaces, fresh, served = {}, {}, true, false
  for client, answer in pairs(answers) do
    if is_checker(client, buf) then
      served, fresh = true, fresh and answer.fresh == true
      namespaces[vim.lsp.diagnostic.get_namespace(client.id)] = not answer.is_all
      local convert = servers.converter(client.offset_encoding, mini.offset_encoding)
      for _, item in ipairs(answer.items or {}) do
        local message = type(item.message) == 'table' and item.message.value or item.message
        local range = servers.range(convert, uri, item.range)
        table.insert(diagnostics, { range = range, severity = item.severity, message = message, code = item.code })
      end
    end
  end
  local others = stored(mini, buf, function(found)
    return namespaces[found.namespace] or not vim.tbl_get(found, 'user_data', 'lsp')
  end)
  served = served or #others > 0 -- by a linter that is no language server
  return served and { uri = uri, fresh = fresh, diagnostics = vim.list_extend(diagnostics, others) } or nil
end

local function known(mini)
  local reports = {}
  for _, buf in ipairs(vim.api.nvim_list_bufs()) do
    if vim.bo[buf].buftype == '' and next(vim.diagnostic.count(buf)) then
      local diagnostics = stored(mini, buf, function()
        return true
      end)
      table.insert(reports, { uri = vim.uri_from_bufnr(buf), fresh = true, diagnostics = diagnostics })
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
  if params.created then
    vim.tbl_map(servers.announce_new, params.uris)
  end
  local deadline, bufs = vim.uv.now() + params.timeout, servers.load(params.uris)
  local answers, open = {}, 0
  for _, buf in ipairs(bufs) do
    answers[buf] = {}
    for _, client in ipairs(servers.others(buf)) do
      if is_checker(client, buf) then
        answers[buf][client], open = {}, open + 1
        coroutine.wrap(function()
          pcall(ask, client, buf, deadline, answers[buf][client]) -- the user may close the buffer meanwhile
          open = open - 1
        end)()
      end
    end
  end
  rpc.wait(deadline, function()
    return open == 0
  end)
  local reports = {}
  for index, buf in ipairs(bufs) do
    if vim.api.nvim_buf_is_loaded(buf) then
      reports[#reports + 1] = report(mini, buf, params.uris[index], answers[buf])
    elseif next(answers[buf]) then
      table.insert(reports, { uri = params.uris[index], fresh = false, diagnostics = {} })
    end
  end
  return reports
end

return M
