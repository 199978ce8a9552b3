/** Edits that VS Code would take and then not store. Each error's message goes to the model. */

import * as vscode from "vscode";

export function refuseLocked(uri: vscode.Uri): void {
  const isNotebook = ({ input }: vscode.Tab) =>
    input instanceof vscode.TabInputNotebook && input.uri.toString() === uri.toString();
  if (vscode.window.tabGroups.all.some(({ tabs }) => tabs.some(isNotebook))) {
    throw new Error("The file is open as a notebook. Ask the user to close it.");
  }
  if (isListed("readonlyInclude", uri) && !isListed("readonlyExclude", uri)) {
    throw new Error("The setting files.readonlyInclude makes the file read-only.");
  }
}

/** Saving would write `?` for a character that the document's encoding lacks. */
export async function refuseForeign({ encoding }: vscode.TextDocument, edits: vscode.TextEdit[]): Promise<void> {
  if (edits.some(({ newText }) => /[\u2028\u2029]/.test(newText))) {
    throw new Error("VS Code opens a dialog for the characters U+2028 and U+2029. Write them as escapes.");
  }
  if (encoding.startsWith("utf")) return;
  const unusual = [...new Set(edits.flatMap(({ newText }) => newText.match(/\P{ASCII}/gu) ?? []))];
  if (!unusual.length) return;
  const bytes = await vscode.workspace.encode(unusual.join(" "), { encoding });
  const stored = await vscode.workspace.decode(bytes, { encoding });
  const lost = unusual.find((character) => !stored.includes(character));
  if (lost) throw new Error(`The file is open as ${encoding}, which lacks '${lost}'.`);
}

function isListed(setting: string, uri: vscode.Uri): boolean {
  const globs = vscode.workspace.getConfiguration("files", uri).get<Record<string, unknown>>(setting, {});
  const folder = vscode.workspace.getWorkspaceFolder(uri);
  // This is VS Code's only matcher of globs that extensions can call, and for a pattern it looks only at the URI.
  const matches = (pattern: vscode.GlobPattern) =>
    vscode.languages.match({ pattern }, { uri } as vscode.TextDocument) > 0;
  return Object.entries(globs).some(
    ([glob, on]) => on === true && (matches(glob) || (folder && matches(new vscode.RelativePattern(folder, glob)))),
  );
}
