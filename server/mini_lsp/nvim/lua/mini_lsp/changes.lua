-- The plugin's copy of `mini/changes`, and the signs and quickfix items that follow it. One request is open at a time.
local disk = require('mini_lsp.disk')
local rpc = require('mini_lsp.rpc')

local M = {}

local ALL = 'all'
local BURST_MS = 50

function M.new()
  return {
    files = {}, -- the changes, by real path
    uris = {}, -- by real path, of each file that was ever listed: a redo can bring it back
    wanted = {}, -- by URI or ALL, the functions that wait for its next answer
    fetching = false,
  }
end

local function namespace(session)
  return vim.api.nvim_create_namespace('mini_lsp.review:' .. session.root)
end

local function path_of(uri)
  return disk.real(vim.uri_to_fname(uri))
end

--- The change to a buffer's file, or nil.
function M.of(session, buf)
  return disk.is_file(buf) and session.changes.files[disk.path(buf)] or nil
end

function M.list(session)
  local list = vim.tbl_values(session.changes.files)
  table.sort(list, function(a, b)
    return a.path < b.path
  end)
  return list
end

--- A hunk's first and last line, from 1. A deletion belongs to the line above it.
function M.span(hunk)
  local first = math.max(hunk.line + math.min(hunk.count, 1), 1)
  return first, math.max(first, hunk.line + hunk.count)
end

function M.mark(session, buf)
  vim.api.nvim_buf_clear_namespace(buf, namespace(session), 0, -1)
  for _, hunk in ipairs((M.of(session, buf) or {}).hunks or {}) do
    local first, last = M.span(hunk)
    vim.api.nvim_buf_set_extmark(buf, namespace(session), first - 1, 0, {
      end_row = last - 1,
      sign_text = hunk.count > 0 and '▎' or hunk.line > 0 and '▁' or '▔',
      sign_hl_group = hunk.count == 0 and 'Removed' or hunk.removed == '' and 'Added' or 'Changed',
      priority = 9, -- under diagnostics, over version control
      strict = false,
    })
  end
end

function M.quickfix_items(session)
  local items = {}
  for _, change in ipairs(M.list(session)) do
    local path = vim.uri_to_fname(change.uri)
    if change.kind == 'deleted' or #change.hunks == 0 then
      table.insert(items, { filename = path, lnum = 1, text = change.kind })
    else
      for _, hunk in ipairs(change.hunks) do
        local removed = select(2, hunk.removed:gsub('[^\n]*.', ''))
        local text = ('%s +%d -%d'):format(change.kind, hunk.count, removed)
        table.insert(items, { filename = path, lnum = M.span(hunk), text = text })
      end
    end
  end
  return items
end

local function update(session, uri)
  local state, client = session.changes, session.client
  local only = uri ~= ALL and path_of(uri)
  local answer = {}
  if client and client.initialized then
    answer = rpc.request(client, 'mini/changes', only and { uri = uri } or nil)
  end
  if only then
    state.files[only] = nil
  else
    state.files = {}
  end
  for _, change in ipairs(answer) do
    local path = path_of(change.uri)
    state.files[path], state.uris[path] = change, change.uri
  end
  for _, buf in ipairs(only and { disk.find(uri) } or vim.api.nvim_list_bufs()) do
    M.mark(session, buf)
  end
  if session.quickfix then
    vim.fn.setqflist({}, 'u', { id = session.quickfix, items = M.quickfix_items(session) })
  end
end

local function someone_waits(state)
  return vim.iter(vim.tbl_values(state.wanted)):any(function(waiting)
    return #waiting > 0
  end)
end

--- Rests for longer than each answer took, so that a long revert spends little of its time on lists of what is left.
local function fetch_wanted(session)
  local state, rest = session.changes, BURST_MS
  while next(state.wanted) do
    rpc.wait(vim.uv.now() + rest, function()
      return someone_waits(state)
    end)
    local uri = state.wanted[ALL] and ALL or next(state.wanted)
    local waiting, began = state.wanted[uri], vim.uv.now()
    state.wanted[uri] = nil
    local ok, failure = pcall(update, session, uri)
    rest = math.max(BURST_MS, 3 * (vim.uv.now() - began))
    for _, resume in ipairs(waiting) do
      resume(ok, failure)
    end
  end
  state.fetching = false
end

local function want(session, uri, resume)
  local state = session.changes
  state.wanted[uri] = vim.list_extend(state.wanted[uri] or {}, { resume })
  if not state.fetching then
    state.fetching = true
    coroutine.wrap(fetch_wanted)(session)
  end
end

--- Brings the copy up to date, from a coroutine: for one buffer, or else for all.
function M.fetch(session, buf)
  local ok, failure = rpc.await(function(resume)
    want(session, buf and vim.uri_from_bufnr(buf) or ALL, resume)
  end)
  if not ok then
    error(failure, 0)
  end
end

--- The same soon, once for a burst of edits. If that fails, the signs stay as they are until the next change.
function M.refresh(session)
  want(session, ALL)
end

function M.typed(session, buf)
  local uri = disk.is_file(buf) and session.changes.uris[disk.path(buf)]
  if uri then
    want(session, uri)
  end
end

return M
