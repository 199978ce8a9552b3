-- Keeps the server's copy of each buffer exact. Neovim's own sync takes every buffer to end in a newline, says nothing
-- when 'fileformat' or 'endofline' changes, and gives the text after a reload a version that it has used before.
local rpc = require('mini_lsp.rpc')
local text = require('mini_lsp.text')

local M = {}

local last_version = 0
--- By client and URI: { version, shape } as last sent.
local sent = setmetatable({}, { __mode = 'k' })

local function correct(client, params)
  local document = params.textDocument
  local buf = vim.uri_to_bufnr(document.uri)
  local before, shape = sent[client][document.uri], text.shape(buf)
  local regular = shape.final ~= '' and before and vim.deep_equal(before.shape, shape)
  if not params.contentChanges then
    document.text = text.get(buf)
  elseif not regular then
    params.contentChanges = { { text = text.get(buf) } }
  end
  last_version = last_version + 1
  document.version = last_version
  sent[client][document.uri] = { version = last_version, shape = shape }
end

function M.take_over(client)
  local notify = client.notify
  sent[client] = {}
  client.notify = function(self, method, params)
    if method == 'textDocument/didOpen' or method == 'textDocument/didChange' then
      correct(client, params)
    end
    return notify(self, method, params)
  end
end

--- Sends all that the server lacks of a buffer, and returns the version that its text has there.
function M.send(client, buf)
  local uri = vim.uri_from_bufnr(buf)
  rpc.flush(client)
  local known = sent[client][uri]
  if known and not vim.deep_equal(known.shape, text.shape(buf)) then
    client:notify('textDocument/didChange', { textDocument = { uri = uri }, contentChanges = {} })
  end
  return known and sent[client][uri].version
end

return M
