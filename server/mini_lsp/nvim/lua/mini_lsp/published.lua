-- Whether a server that publishes diagnostics by itself has caught up.
local disk = require('mini_lsp.disk')
local servers = require('mini_lsp.servers')

local M = {}

local PUSH = 'textDocument/publishDiagnostics'
--- Some servers only complete or format. One that has published nothing for this long is taken for such a one.
local START_MS = 10000
--- A server need not publish again for a file that a change elsewhere leaves as it was. This much silence says so.
local QUIET_MS = 500
--- A save counts, since clangd and others read from the disk what a file includes.
local CHANGES = { ['textDocument/didChange'] = true, ['textDocument/didSave'] = true }
--- Servers that publish only what differs from their last report, and the silence that says that nothing does.
local TERSE, TERSE_MS = { ['sumneko.lua'] = true }, 1500

--- By client id: { since = when it was first seen, last = when it last published,
---   stirred = when it was last sent a file or a change, or seen at work,
---   files = { [buf] = { version, at } }, changed = { [buf] = when it was last sent a change } }.
local heard = {}

local function version(buf)
  return vim.lsp.util.buf_versions[buf]
end

--- DiagnosticChanged says neither which server reported nor on which text, so this listens to the client itself.
local function listen(client)
  if heard[client.id] then
    return heard[client.id]
  end
  local seen, own = { since = vim.uv.now(), stirred = vim.uv.now(), files = {}, changed = {} }, client.handlers[PUSH]
  heard[client.id] = seen
  client.handlers = vim.tbl_extend('force', client.handlers, {
    [PUSH] = function(failure, params, ...)
      local buf = disk.find(params.uri)
      seen.last = vim.uv.now()
      if buf then
        local on = type(params.version) == 'number' and params.version or version(buf)
        seen.files[buf] = { version = on, at = seen.last }
      end
      return (own or vim.lsp.handlers[PUSH])(failure, params, ...)
    end,
  })
  return seen
end

local function is_current(seen, buf)
  return seen.files[buf] ~= nil and seen.files[buf].version == version(buf)
end

local function is_terse(client)
  return TERSE[(client.server_info or {}).name] ~= nil
end

--- How long it is since mini first saw it.
function M.age_ms(client)
  return vim.uv.now() - listen(client).since
end

--- Whether it publishes, or may yet begin to.
function M.expected(client)
  local seen = listen(client)
  return seen.last ~= nil or is_terse(client) or M.age_ms(client) < START_MS
end

--- Whether its last report on the buffer is of the present text, and of the other buffers' too.
function M.fresh(client, buf)
  local seen = listen(client)
  if not is_current(seen, buf) then
    if next(client.progress.pending) then
      seen.stirred = vim.uv.now()
    end
    return is_terse(client) and vim.uv.now() > seen.stirred + TERSE_MS
  end
  for other, at in pairs(seen.changed) do
    if other ~= buf and at >= seen.files[buf].at and client.attached_buffers[other] then
      local has_answered = is_current(seen, other) or vim.uv.now() > at + START_MS
      if not has_answered or vim.uv.now() < math.max(seen.last, at) + QUIET_MS then
        return false
      end
    end
  end
  return true
end

local group = vim.api.nvim_create_augroup('mini_lsp.published', {})
vim.api.nvim_create_autocmd('LspAttach', {
  group = group,
  callback = function(event)
    local client = vim.lsp.get_client_by_id(event.data.client_id)
    if client.name ~= 'mini_lsp' then
      listen(client).files[event.buf] = nil -- versions start again with each didOpen
      listen(client).stirred = vim.uv.now()
    end
  end,
})
vim.api.nvim_create_autocmd('LspNotify', {
  group = group,
  callback = function(event)
    local seen = CHANGES[event.data.method] and heard[event.data.client_id]
    local buf = seen and disk.find(event.data.params.textDocument.uri)
    if buf then
      seen.changed[buf], seen.stirred = vim.uv.now(), vim.uv.now()
    end
  end,
})
for _, client in ipairs(servers.others()) do -- these may have reported before anyone listened
  local seen = client.initialized and listen(client)
  for buf in pairs(seen and client.attached_buffers or {}) do
    if #vim.diagnostic.get(buf, { namespace = vim.lsp.diagnostic.get_namespace(client.id) }) > 0 then
      seen.files[buf], seen.last = { version = version(buf), at = seen.since }, seen.since
    end
  end
end

return M
