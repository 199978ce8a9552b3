/** Moves a file while the user may be typing in it.
 *
 * VS Code's own rename drops the keys that come while it runs, and lets TypeScript ask "Update imports?" in a dialog
 * that takes the next ones. So the file is renamed on disk, and its buffer and tabs are handed over here.
 */

import { renameSync, rmSync } from "node:fs";
import { lstat, mkdir } from "node:fs/promises";
import { dirname } from "node:path";
import {
  commands,
  Range,
  type TextDocument,
  TextEdit,
  TextEditorSelectionChangeKind,
  type Uri,
  window,
  workspace,
} from "vscode";
import { betweenSaves, mayBeUnsaved, opened, reread, written } from "./buffers";
import { report } from "./messages";
import { refuseLocked } from "./refusals";
import { tabsOf, tryEdit } from "./text";

/** No API says whether an editor has the keyboard. One whose cursor the user moved within these milliseconds does. */
const IN_USE = 3000;
let lastUse = -Infinity;

export function watchCursor() {
  return window.onDidChangeTextEditorSelection(({ kind }) => {
    const { Keyboard, Mouse } = TextEditorSelectionChangeKind;
    if (kind === Keyboard || kind === Mouse) lastUse = Date.now();
  });
}

export async function move(from: Uri, to: Uri): Promise<void> {
  refuseLocked(from);
  refuseLocked(to);
  const there = await lstat(to.fsPath).catch(() => undefined);
  const isRespelled = there?.ino === (await lstat(from.fsPath)).ino; // on a disk that ignores letter case
  if (!isRespelled && (there || opened(to)?.isDirty)) throw new Error(`${to.fsPath} already exists.`);
  // VS Code loads a tab's document only when it is first shown, and that may have unsaved text.
  const old = tabsOf(from).length ? await workspace.openTextDocument(from) : opened(from);
  await mkdir(dirname(to.fsPath), { recursive: true });
  // A save that is under way would go on in the moved file, or make the old one again.
  const isUnsaved = await betweenSaves(old, () => {
    const isUnsaved = old !== undefined && mayBeUnsaved(old);
    renameSync(from.fsPath, to.fsPath);
    return isUnsaved;
  });
  if (old && !isRespelled && (isUnsaved || tabsOf(from).length)) await handOver(old, to).catch(report);
}

async function handOver(old: TextDocument, to: Uri): Promise<void> {
  const earlier = opened(to); // left from another file of that name
  if (earlier) await reread(earlier);
  const fresh = await workspace.openTextDocument(to, { encoding: old.encoding });

  const text = old.getText();
  const editors = window.visibleTextEditors.filter(({ document }) => document === old);
  const cursors = new Map(editors.map(({ viewColumn, selection }) => [viewColumn, selection]));
  using late = new Typing(old);
  await insist(fresh, () => new TextEdit(span(fresh, 0, fresh.getText().length), text));
  using early = new Typing(fresh);
  for (const { group, isActive } of tabsOf(old.uri)) {
    const { viewColumn } = group;
    const place = { viewColumn, selection: cursors.get(viewColumn), background: !isActive };
    const hasKeyboard = group.isActive && isActive && Date.now() - lastUse < IN_USE;
    await commands.executeCommand("vscode.open", to, { ...place, preserveFocus: !hasKeyboard, preview: false });
  }
  if (late.happened) await insist(fresh, () => carried(late, early));

  // Only a saved buffer closes without a question, and saving it writes the old file once more.
  const isSaved = await written(old);
  await betweenSaves(old, () => rmSync(old.uri.fsPath, { force: true }));
  if (isSaved) await window.tabGroups.close(tabsOf(old.uri), true);
}

/** What is typed in a document from now on, as one change between a head and a tail that stay. */
class Typing implements Disposable {
  happened = false;
  head: number;
  tail: number;
  /** The length of the text as it was. */
  readonly length: number;
  private readonly listener;

  constructor(readonly document: TextDocument) {
    let length = (this.length = this.head = this.tail = document.getText().length);
    this.listener = workspace.onDidChangeTextDocument((event) => {
      if (event.document !== document) return;
      for (const { rangeOffset, rangeLength, text } of event.contentChanges) {
        this.happened = true;
        this.head = Math.min(this.head, rangeOffset);
        this.tail = Math.min(this.tail, length - rangeOffset - rangeLength);
        length += text.length - rangeLength;
      }
    });
  }

  [Symbol.dispose](): void {
    this.listener.dispose();
  }
}

/** The keys that still reached the old buffer, as an edit of the new one. They go before those typed there since. */
function carried(late: Typing, early: Typing): TextEdit {
  const { document } = early;
  const oldText = late.document.getText();
  const typed = oldText.slice(late.head, oldText.length - late.tail);
  const [start, end] = [late.head, late.length - late.tail];
  if (end <= early.head) return new TextEdit(span(document, start, end), typed);
  if (start < early.length - early.tail) {
    const at = Math.min(start, early.head); // both changed the same text, so nothing of either is removed
    return new TextEdit(span(document, at, at), typed);
  }
  const grown = document.getText().length - early.length;
  return new TextEdit(span(document, start + grown, end + grown), typed);
}

/** Makes the edit, for as long as only keys get in its way. */
async function insist(document: TextDocument, edit: () => TextEdit): Promise<void> {
  for (;;) {
    const { version } = document;
    if (await tryEdit(document, [edit()])) return;
    if (document.version === version) throw new Error(`mini could not carry unsaved text to ${document.fileName}.`);
  }
}

function span(document: TextDocument, start: number, end: number): Range {
  return new Range(document.positionAt(start), document.positionAt(end));
}
