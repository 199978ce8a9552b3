/** Which folder is ROOT. docs/usage.md has the rule, which the Neovim plugin follows too. */

import { existsSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { Uri, workspace } from "vscode";
import { contains } from "./paths";

const REPOSITORY_MARKERS = [".git", ".jj", ".hg"];

/** Undefined for what is no file, or lies outside the workspace's folders. `isInUse` knows what is a ROOT already. */
export function rootOf(uri: Uri, isInUse: (folder: string) => boolean): string | undefined {
  if (uri.scheme !== "file") return undefined;
  if (workspace.workspaceFolders?.length) return workspace.getWorkspaceFolder(uri)?.uri.fsPath;
  const folder = dirname(withoutLinks(uri.fsPath));
  return nearest(folder, isRepository) ?? nearest(folder, isInUse) ?? folder;
}

/** The search ends before the home folder, where a repository of dotfiles would make one project of everything. */
function nearest(start: string, matches: (folder: string) => boolean): string | undefined {
  const home = withoutLinks(homedir());
  for (let folder = start; !contains(folder, home) && folder !== dirname(folder); folder = dirname(folder)) {
    if (matches(folder)) return folder;
  }
  return undefined;
}

function isRepository(folder: string): boolean {
  return REPOSITORY_MARKERS.some((marker) => existsSync(join(folder, marker)));
}

/** The file need not exist. */
function withoutLinks(path: string): string {
  try {
    return Uri.file(realpathSync(path)).fsPath; // which spells a drive's letter as VS Code does
  } catch {
    const parent = dirname(path);
    return parent === path ? path : join(withoutLinks(parent), basename(path));
  }
}
