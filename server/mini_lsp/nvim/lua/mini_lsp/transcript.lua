-- The server's transcript entries, kept by id and in order. It knows no buffer or window.
local M = {}

local own_entries = 0

--- Each entry gains its `index`, and `unfolded` if the user has opened it.
--- `first_changed` is the index of the first entry that must be drawn again.
function M.new()
  return { entries = {}, by_id = {}, first_changed = 1 }
end

local function mark_changed(transcript, entry)
  transcript.first_changed = math.min(transcript.first_changed, entry.index)
end

local function put(transcript, entry)
  local replaced = transcript.by_id[entry.id]
  if replaced then
    entry.index, entry.unfolded = replaced.index, replaced.unfolded
  else
    entry.index = #transcript.entries + 1
  end
  transcript.entries[entry.index] = entry
  transcript.by_id[entry.id] = entry
  mark_changed(transcript, entry)
end

local function remove(transcript, entry)
  table.remove(transcript.entries, entry.index)
  transcript.by_id[entry.id] = nil
  for index = entry.index, #transcript.entries do
    transcript.entries[index].index = index
  end
  mark_changed(transcript, entry)
end

--- Takes in a `mini/update`.
function M.apply(transcript, update)
  if update.type == 'put' then
    put(transcript, update.entry)
  elseif update.type == 'append' then
    local entry = transcript.by_id[update.id]
    entry.text = entry.text .. update.text
    mark_changed(transcript, entry)
  elseif update.type == 'remove' then
    remove(transcript, transcript.by_id[update.id])
  elseif update.type == 'clear' then
    transcript.entries, transcript.by_id, transcript.first_changed = {}, {}, 1
  end
end

--- Adds an entry that comes from the plugin and not from the server.
function M.add_own(transcript, entry)
  own_entries = own_entries + 1
  entry.id = 'plugin-' .. own_entries
  put(transcript, entry)
end

--- For a server that has stopped, and so cannot close them itself.
function M.close_questions(transcript)
  for _, entry in ipairs(transcript.entries) do
    if entry.kind == 'question' and not entry.answer then
      entry.answer = 'Closed'
      mark_changed(transcript, entry)
    end
  end
end

function M.foldable(entry)
  return entry.kind == 'call' or entry.kind == 'thinking' or entry.answer ~= nil
end

--- Does nothing for an entry that is gone, or has nothing to fold.
function M.set_unfolded(transcript, id, unfolded)
  local entry = transcript.by_id[id]
  if entry and M.foldable(entry) then
    entry.unfolded = unfolded
    mark_changed(transcript, entry)
  end
end

return M
