-- What a configuration may call. Everything else is reached through :Mini.
local M = {}

--- The state of the current buffer's mini, such as "mini working · edit · 12k/200k · $0.04", or "".
--- It holds no percent sign, which some statuslines would expand.
function M.statusline()
  local sessions = package.loaded['mini_lsp.session']
  local session = sessions and sessions.serving(vim.api.nvim_get_current_buf())
  local state = session and session.state
  if not state then
    return ''
  end
  local parts = { 'mini ' .. state.state, state.mode }
  if state.tokens > 0 then
    table.insert(parts, ('%dk/%dk'):format(math.ceil(state.tokens / 1000), state.window / 1000))
  end
  if state.cost and state.cost > 0 then
    table.insert(parts, ('$%.2f'):format(state.cost))
  end
  return table.concat(parts, ' · ')
end

return M
