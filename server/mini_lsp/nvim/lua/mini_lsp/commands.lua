-- :Mini and its subcommands.
local changes = require('mini_lsp.changes')
local connection = require('mini_lsp.connection')
local diagnostics = require('mini_lsp.diagnostics')
local disk = require('mini_lsp.disk')
local panel = require('mini_lsp.panel')
local restore = require('mini_lsp.restore')
local review = require('mini_lsp.review')
local rpc = require('mini_lsp.rpc')
local sessions = require('mini_lsp.session')

local M = {}

--- Runs `action` in a coroutine, and tells the user if it fails.
local function attempt(session, action)
  coroutine.wrap(function()
    local ok, failure = pcall(action)
    if not ok and not panel.tell(session, tostring(failure), 'error') then
      panel.open(session)
    end
  end)()
end

--- Where the user is: the file, and the command's range or else the cursor. Also a name for that.
local function place(call)
  local win = panel.file_window()
  local buf = win and vim.api.nvim_win_get_buf(win)
  if not (buf and disk.is_file(buf)) then
    return {}, ''
  end
  local ranged = call.range > 0 and win == vim.api.nvim_get_current_win()
  local first = ranged and call.line1 or vim.api.nvim_win_get_cursor(win)[1]
  local last = ranged and call.line2 or first
  return {
    uri = vim.uri_from_bufnr(buf),
    range = {
      start = { line = first - 1, character = 0 },
      ['end'] = { line = ranged and last or first - 1, character = 0 },
    },
    diagnostics = diagnostics.on_lines(buf, first - 1, last - 1),
  },
    ' · ' .. vim.fs.basename(vim.api.nvim_buf_get_name(buf)) .. (ranged and (':%d-%d'):format(first, last) or '')
end

local function start_task(session, command, request, more)
  local outcome = connection.execute(session, command, vim.tbl_extend('force', request, more, { wait = false }))
  if outcome.status == 'failed' then -- before it began, so that no event tells of it
    error(outcome.text, 0)
  end
end

--- A subcommand that sends its text, or opens the prompt if it has none.
local function task(command, title, settings)
  return function(session, text, call)
    local request, name = place(call)
    request = vim.tbl_extend('force', request, settings or {})
    if text ~= '' then
      return start_task(session, command, request, { prompt = text })
    end
    require('mini_lsp.prompt').open(session, title .. name, function(prompt, put_back)
      attempt(session, function()
        local ok, failure = pcall(start_task, session, command, request, { prompt = prompt })
        if not ok then
          put_back()
          error(failure, 0)
        end
      end)
    end)
  end
end

--- The item that the user picks. Backing out ends the command.
local function pick(title, items, label)
  if #items == 0 then
    error(title .. ': there is none.', 0)
  end
  return rpc.await(function(resume)
    vim.ui.select(items, { prompt = title, format_item = label }, resume)
  end) or coroutine.yield()
end

local function pick_conversation(session, title)
  return pick(title, connection.request(session, 'mini/conversations'), function(item)
    return item.updated:sub(1, 10) .. '  ' .. item.title
  end).id
end

--- A request's result for completion, which cannot wait for long.
local function peek(session, method, params)
  local client = session.client
  local answer = client and client.initialized and client:request_sync(method, params, 1000)
  return answer and rpc.plain(answer.result) or {}
end

local function setting(key)
  return {
    takes = '^%S*$',
    choices = function(session)
      return vim.tbl_get(peek(session, 'mini/state'), 'choices', key) or {}
    end,
    run = function(session, value)
      value = value ~= '' and value or pick('The ' .. key, connection.request(session, 'mini/state').choices[key])
      local state = connection.execute(session, 'set', { [key] = value })
      restore.note_choice(session, key, value)
      panel.say(key .. ' ' .. state[key])
    end,
  }
end

local function reviewing(command)
  return {
    takes = { 'hunk', 'file' },
    run = function(session, scope)
      local result = connection.execute(session, command, scope ~= '' and review.target(session, scope) or nil)
      changes.fetch(session)
      if not panel.tell(session, result and result.text or 'Kept.') and result and #result.left > 0 then
        panel.open(session)
      end
    end,
  }
end

--- The session with a task, wherever the cursor has gone since.
local function busy(session)
  return vim.iter({ session, unpack(vim.tbl_values(sessions.all)) }):find(function(other)
    return other.question or (other.state and other.state.state ~= 'idle')
  end) or session
end

local function question(session)
  return busy(session).question or error('No question is open.', 0)
end

--- By name: `run(session, text, call)`, what text it `takes` (a pattern or words), and `choices` to complete.
--- With any other text the line is a task, so that `:Mini revert the last commit` means what it says.
local subcommands = {
  run = { takes = '', run = task('run', 'Task') },
  ask = { takes = '', run = task('run', 'Question', { mode = 'plan' }) },
  chat = { takes = '', run = task('chat', 'Chat') },
  model = setting('model'),
  effort = setting('effort'),
  mode = setting('mode'),
  keep = reviewing('keep'),
  revert = reviewing('revert'),
  review = { run = review.list },
  diff = { run = review.diff },
}

local function define(name, run, takes, choices)
  subcommands[name] = { run = run, takes = takes, choices = choices }
end

define(
  'skill',
  function(session, text, call)
    local request = place(call)
    local name, prompt = text:match('^(%S*)%s*(.*)$')
    name = name ~= '' and name
      or pick('Run a skill', connection.request(session, 'mini/skills'), function(skill)
        return skill.name .. '  ' .. skill.description
      end).name
    start_task(session, 'skill', request, { name = name, prompt = prompt })
  end,
  '',
  function(session)
    return vim.tbl_map(function(skill)
      return skill.name
    end, peek(session, 'mini/skills'))
  end
)

define('accept', function(session)
  start_task(session, 'accept', {}, {})
end)

define('cancel', function(session)
  connection.execute(busy(session), 'cancel')
end)

define('approve', function(session, number)
  local open = question(session)
  open.answer(open.options[tonumber(number) or 1] or error('The question has no such answer.', 0))
end, '^%d*$')

define('deny', function(session, reason)
  local open = question(session)
  open.answer(open.options[#open.options], reason ~= '' and reason or nil)
end, '')

define('next', function(session)
  review.move(session, 1)
end)

define('prev', function(session)
  review.move(session, -1)
end)

define('new', function(session)
  connection.execute(session, 'new')
  panel.say('A new conversation.')
end)

define('resume', function(session)
  connection.execute(session, 'resume', pick_conversation(session, 'Resume a conversation'))
  panel.open(session)
end)

define('forget', function(session)
  connection.execute(session, 'forget', pick_conversation(session, 'Delete a conversation'))
  panel.say('Deleted.')
end)

define('compact', function(session)
  panel.open(session)
  connection.execute(session, 'compact')
end)

define('context', function(session)
  local text = connection.execute(session, 'context').text
  local buf = panel.scratch(session, 'context', 'markdown')
  vim.bo[buf].bufhidden = 'wipe'
  panel.fill(buf, 0, vim.split(text, '\n', { plain = true }))
  vim.keymap.set('n', 'q', '<Cmd>close<CR>', { buffer = buf, nowait = true })
  vim.cmd('tab sbuffer ' .. buf)
end)

define('toggle', function(session)
  if panel.window_of(session.buf) or panel.window_of(session.prompt) then
    panel.close(session)
  else
    panel.open(session)
  end
end)

define('restart', function(session)
  connection.restart(session)
  panel.say('Restarted.')
end)

local function parse(session, line)
  local name, text = line:match('^(%S*)%s*(.*)$')
  local takes = subcommands[name] and (subcommands[name].takes or {})
  local fits = type(takes) == 'string' and text:find(takes) or type(takes) == 'table' and vim.list_contains(takes, text)
  if takes and (text == '' or fits and (name ~= 'deny' or busy(session).question)) then
    return subcommands[name], text
  end
  return subcommands.run, line
end

function M.run(call)
  local session = sessions.current()
  local subcommand, text = parse(session, vim.trim(call.args))
  attempt(session, function()
    subcommand.run(session, text, call)
  end)
end

function M.complete(word, line)
  local session = sessions.current()
  local before = vim.split(line:sub(1, #line - #word):match('Mi?n?i?%s(.*)$') or '', '%s+', { trimempty = true })
  local subcommand, words = subcommands[before[1]], {}
  if word:sub(1, 1) == '@' then
    return vim.tbl_map(function(path)
      return '@' .. path
    end, peek(session, 'mini/files', { query = word:sub(2) }))
  elseif #before == 0 then
    words = vim.fn.sort(vim.tbl_keys(subcommands))
  elseif #before == 1 and subcommand then
    words = subcommand.choices and subcommand.choices(session) or type(subcommand.takes) == 'table' and subcommand.takes
  end
  return vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, word)
  end, words or {})
end

return M
