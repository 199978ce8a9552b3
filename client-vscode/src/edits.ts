/** `workspace/applyEdit`, with an answer that is true (the `confirm` extension).
 *
 * The language client's own handler is not used. Its text edits can fall on text that a key has just changed, and its
 * file operations invite other extensions to open dialogs.
 */

import { rmSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { Range, type TextDocument, TextEdit, Uri, window, workspace } from "vscode";
import * as lsp from "vscode-languageclient/node";
import { betweenSaves, changesSent, opened, saveOne } from "./buffers";
import { switchToUtf8 } from "./encodings";
import { reason } from "./messages";
import { move } from "./move";
import { refuseForeign, refuseLocked } from "./refusals";
import { tabsOf, tryEdit } from "./text";

const STALE = new Error("stale");

export async function applyEdit({ edit }: lsp.ApplyWorkspaceEditParams): Promise<lsp.ApplyWorkspaceEditResult> {
  try {
    await perform(edit.documentChanges ?? []);
    return { applied: true };
  } catch (error) {
    return { applied: false, failureReason: reason(error) };
  } finally {
    await changesSent();
  }
}

/** The server sends at most one operation on a file, and one list of edits for that same file. */
async function perform(steps: NonNullable<lsp.WorkspaceEdit["documentChanges"]>): Promise<void> {
  const operation = steps.find((step) => "kind" in step);
  const text = steps.find((step) => lsp.TextDocumentEdit.is(step));
  const version = text?.textDocument.version ?? null;
  const edits = ((text?.edits ?? []) as lsp.TextEdit[]).map(
    ({ range: { start, end }, newText }) =>
      new TextEdit(new Range(start.line, start.character, end.line, end.character), newText),
  );
  if (operation?.kind === "rename") await move(Uri.parse(operation.oldUri), Uri.parse(operation.newUri));
  else if (operation?.kind === "delete") await remove(Uri.parse(operation.uri), version);
  else if (operation?.kind === "create") await create(Uri.parse(operation.uri), edits);
  else if (text) await change(Uri.parse(text.textDocument.uri), version, edits);
}

async function change(uri: Uri, version: number | null, edits: TextEdit[]): Promise<void> {
  refuseLocked(uri);
  // An edit with no version was made for the file as the server read it. Once the file is open, it gets one.
  const document = await workspace.openTextDocument(uri);
  await refuseForeign(document, edits);
  if (document.version !== version || !(await tryEdit(document, edits))) throw STALE;
}

async function create(uri: Uri, edits: TextEdit[]): Promise<void> {
  refuseLocked(uri);
  await mkdir(dirname(uri.fsPath), { recursive: true });
  const left = opened(uri);
  if (left) return createInLeftBuffer(left, edits);
  await writeFile(uri.fsPath, "", { flag: "wx" });
  try {
    const document = await workspace.openTextDocument(uri);
    await refuseForeign(document, edits);
    if (!(await tryEdit(document, edits))) throw STALE;
  } catch (error) {
    await rm(uri.fsPath);
    throw error;
  }
}

/** For the buffer of a deleted file. VS Code would take a file that it did not write itself for a conflict. */
async function createInLeftBuffer(document: TextDocument, edits: TextEdit[]): Promise<void> {
  const text = document.getText();
  if (!document.isDirty) await switchToUtf8(document);
  await refuseForeign(document, edits);
  if (document.isDirty || document.getText() !== text || !(await tryEdit(document, edits))) throw STALE;
  if (edits.length) await saveOne(document);
  else await writeFile(document.uri.fsPath, text, { flag: "wx" });
}

/** The tab that has the keyboard stays open: a key on its way would else be lost, or land in another file. */
async function remove(uri: Uri, version: number | null): Promise<void> {
  refuseLocked(uri);
  const document = opened(uri);
  const isActive = () => document !== undefined && document === window.activeTextEditor?.document;
  if (document && (version === null ? document.isDirty : document.version !== version)) throw STALE;
  // Unsaved text would make auto save bring the file back, and its tab ask a question.
  if (!(await saveOne(document))) throw new Error("The file has unsaved text, and has changed on disk too.");
  await betweenSaves(document, () => {
    if (isActive() && version !== null && document?.version !== version) throw STALE;
    rmSync(uri.fsPath, { recursive: true });
  });
  if (!isActive() && !document?.isDirty) await window.tabGroups.close(tabsOf(uri), true);
}
