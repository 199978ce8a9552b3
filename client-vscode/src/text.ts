/** Changing a document in one step that no key can come into. */

import * as vscode from "vscode";
import { fewer } from "./joining";

/** Makes the edits on the document's version of this moment. False if the window has a newer one: nothing changed. */
export async function tryEdit(document: vscode.TextDocument, all: vscode.TextEdit[]): Promise<boolean> {
  const changes = all.filter(({ range, newText }) => document.getText(range) !== newText);
  if (!changes.length) return true;
  const edits = fewer(document, changes);
  const { version } = document;
  const editor = vscode.window.activeTextEditor;
  const ending = newEnding(document, edits);
  const applied = await (editor?.document === document
    ? inEditor(editor, edits, ending)
    : inWorkspace(document, edits, ending));
  if (applied && document.version === version) throw new Error("The editor has the file read-only.");
  return applied;
}

/** Those in which the file can be typed in: its own, and diffs. */
export function tabsOf(uri: vscode.Uri): vscode.Tab[] {
  const shown = ({ input }: vscode.Tab) => {
    if (input instanceof vscode.TabInputTextDiff) return input.modified;
    return input instanceof vscode.TabInputText ? input.uri : undefined;
  };
  return vscode.window.tabGroups.all
    .flatMap(({ tabs }) => tabs)
    .filter((tab) => shown(tab)?.toString() === uri.toString());
}

/** Unlike a workspace edit, this leaves a cursor that stands just before a replaced word where it is. */
function inEditor(editor: vscode.TextEditor, edits: vscode.TextEdit[], ending?: vscode.EndOfLine): Thenable<boolean> {
  return editor
    .edit((builder) => {
      if (ending) builder.setEndOfLine(ending);
      for (const { range, newText } of edits) {
        if (range.isEmpty) builder.insert(range.start, newText);
        else builder.replace(range, newText);
      }
    })
    .then(undefined, () => false); // the editor was closed meanwhile
}

function inWorkspace(
  { uri }: vscode.TextDocument,
  edits: vscode.TextEdit[],
  ending?: vscode.EndOfLine,
): Thenable<boolean> {
  // An edit with no metadata is first shortened in a worker, and loses its version on the way.
  const metadata = { label: "mini", needsConfirmation: false };
  const all = ending ? [...edits, vscode.TextEdit.setEndOfLine(ending)] : edits;
  const edit = new vscode.WorkspaceEdit();
  edit.set(
    uri,
    all.map((one): [vscode.TextEdit, typeof metadata] => [one, metadata]),
  );
  return vscode.workspace.applyEdit(edit);
}

/** A document has one kind of line ending, and gives it to all new text. The server sends no text that mixes them. */
function newEnding(document: vscode.TextDocument, edits: vscode.TextEdit[]): vscode.EndOfLine | undefined {
  const text = edits.find(({ newText }) => newText.includes("\n"))?.newText;
  if (text === undefined) return undefined;
  const ending = text.includes("\r\n") ? vscode.EndOfLine.CRLF : vscode.EndOfLine.LF;
  return ending === document.eol ? undefined : ending;
}
