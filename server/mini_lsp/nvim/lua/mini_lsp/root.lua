-- Which folder is ROOT. docs/usage.md has the rule, which the VS Code extension follows too.
local disk = require('mini_lsp.disk')

local M = {}

local REPOSITORY_MARKERS = { '.git', '.jj', '.hg' }

--- The first of `folder` and those above it that `matches`. The search ends before the home folder, where a
--- repository of dotfiles would otherwise make one project of all that the user has.
local function nearest(folder, matches)
  local home = disk.real(vim.uv.os_homedir())
  while not disk.under(folder, home) and folder ~= vim.fs.dirname(folder) do
    if matches(folder) then
      return folder
    end
    folder = vim.fs.dirname(folder)
  end
end

local function is_repository(folder)
  return vim.iter(REPOSITORY_MARKERS):any(function(marker)
    return vim.uv.fs_stat(vim.fs.joinpath(folder, marker)) ~= nil
  end)
end

--- The top of the repository that `folder` is in, or nil.
function M.repository(folder)
  return nearest(folder, is_repository)
end

--- ROOT for what is in `folder`, a path without links. The keys of `in_use` are the folders that are a ROOT already.
function M.of(folder, in_use)
  local function is_in_use(candidate)
    return in_use[candidate] ~= nil
  end
  return M.repository(folder) or nearest(folder, is_in_use) or folder
end

return M
