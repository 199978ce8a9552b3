-- The user's other language servers, and the conversion of columns between them and mini.
local disk = require('mini_lsp.disk')
local rpc = require('mini_lsp.rpc')

local M = {}

--- Those of a buffer, or all, including any that are still starting.
function M.others(buf)
  return vim.tbl_filter(function(client)
    return client.name ~= 'mini_lsp' and not client:is_stopped()
  end, vim.lsp.get_clients({ bufnr = buf, _uninitialized = true }))
end

--- On Linux, Neovim watches no files for its servers, so pyright would not find a new one that another imports.
function M.announce_new(uri)
  local created = { uri = uri, type = vim.lsp.protocol.FileChangeType.Created }
  for _, client in ipairs(M.others()) do
    if client.initialized then
      client:notify('workspace/didChangeWatchedFiles', { changes = { created } })
    end
  end
end

--- Loads files, with their present text, and lets their servers attach.
function M.load(uris)
  local bufs = vim.tbl_map(disk.load, uris)
  vim.tbl_map(disk.reload, bufs)
  rpc.await(vim.schedule) -- vim.lsp.enable takes a turn of the loop where root_dir is a function
  return bufs
end

--- A function (uri, position) that turns a position in one encoding into the same place in another.
function M.converter(from, to)
  local files = {}
  local function line_of(uri, row)
    local buf, path = disk.find(uri), vim.uri_to_fname(uri)
    if buf then
      return vim.api.nvim_buf_get_lines(buf, row, row + 1, false)[1]
    end
    files[uri] = files[uri] or (vim.fn.filereadable(path) == 1 and vim.fn.readfile(path) or {})
    return files[uri][row + 1]
  end
  return function(uri, position)
    local line = from ~= to and line_of(uri, position.line)
    if not line then
      return position
    end
    local byte = vim.str_byteindex(line, from, position.character, false)
    return { line = position.line, character = vim.str_utfindex(line, to, byte, false) }
  end
end

function M.range(convert, uri, range)
  return { start = convert(uri, range.start), ['end'] = convert(uri, range['end']) }
end

return M
