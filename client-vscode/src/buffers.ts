/** `mini/save` and `mini/reload`. */

import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { setImmediate } from "node:timers/promises";
import { Disposable, type Event, type TextDocument, Uri, workspace } from "vscode";
import { switchBack } from "./encodings";
import { tabsOf } from "./text";

const RELOAD_TIMEOUT = 3000;
const SAVE_TIMEOUT = 15_000;

/** What was on disk when each buffer became dirty or was last saved.
 *
 * VS Code's own check misses a change that keeps the file's size, and reports any other in a notification.
 */
const bases = new WeakMap<TextDocument, string>();
/** When each save began. VS Code reports its end some time after it has written the file, and a failure never. */
const beingSaved = new WeakMap<TextDocument, number>();

export function watchBuffers(): Disposable {
  const track = (document: TextDocument) => {
    if (!document.isDirty) bases.delete(document);
    else if (document.uri.scheme === "file" && !bases.has(document)) bases.set(document, onDisk(document));
  };
  workspace.textDocuments.forEach(track);
  return Disposable.from(
    workspace.onDidOpenTextDocument(track),
    workspace.onWillSaveTextDocument(({ document }) => beingSaved.set(document, Date.now())),
    workspace.onDidSaveTextDocument((document) => {
      beingSaved.delete(document);
      // It is still dirty if it changed during the save, although `isDirty` denies that until its next change.
      if (document.uri.scheme === "file") bases.set(document, onDisk(document));
    }),
    workspace.onDidChangeTextDocument(({ document }) => track(document)),
  );
}

export async function save({ uris }: { uris: string[] }): Promise<{ saved: string[] }> {
  const done = await Promise.all(uris.map((uri) => saveOne(opened(Uri.parse(uri)))));
  await changesSent();
  return { saved: uris.filter((_, index) => done[index]) };
}

/** False if the file has changed on disk, or could not be written. */
export async function saveOne(document: TextDocument | undefined): Promise<boolean> {
  if (!document || !bases.has(document)) return true;
  // A change on disk may be auto save's.
  const canSave = isOnItsBase(document) || (await betweenSaves(document, () => isOnItsBase(document)));
  return canSave ? written(document) : !document.isDirty;
}

/** Also true of a buffer that has just been saved, since `isDirty` misses a change that came during the save. */
export function mayBeUnsaved(document: TextDocument): boolean {
  return document.isDirty || isOnItsBase(document);
}

function isOnItsBase(document: TextDocument): boolean {
  return bases.has(document) && bases.get(document) === onDisk(document);
}

/** Saves the text as it is now, and says whether that worked.
 *
 * `save` itself says no if a key came meanwhile. It also does nothing and says no while auto save is being prepared,
 * and that answer can come before the news of the auto save.
 */
export async function written(document: TextDocument): Promise<boolean> {
  const saves = { begun: false, ended: 0, hasText: false };
  const listeners = Disposable.from(
    workspace.onWillSaveTextDocument((event) => (saves.begun ||= event.document === document)),
    workspace.onDidSaveTextDocument((saved) => {
      if (saved !== document) return;
      saves.ended++;
      saves.hasText = saves.begun; // one that began earlier may have written an earlier text
    }),
  );
  try {
    while (!saves.hasText) {
      const { ended } = saves;
      if (document.isClosed || (await document.save())) return true;
      if (!(await until(workspace.onDidSaveTextDocument, () => saves.ended > ended, SAVE_TIMEOUT))) return false;
    }
    return true;
  } finally {
    listeners.dispose();
  }
}

/** Runs `action` while no save of the document is under way. None can begin either, as long as it does not await:
 * VS Code writes a file only after the extensions have heard that it will.
 */
export async function betweenSaves<T>(document: TextDocument | undefined, action: () => T): Promise<T> {
  const timeLeft = () => ((document && beingSaved.get(document)) ?? 0) + SAVE_TIMEOUT - Date.now();
  while (timeLeft() > 0) await until(workspace.onDidSaveTextDocument, () => timeLeft() <= 0, timeLeft());
  return action();
}

export async function reload({ uris }: { uris: string[] }): Promise<null> {
  await Promise.all(uris.map((uri) => reloadOne(opened(Uri.parse(uri)))));
  await changesSent();
  return null;
}

/** VS Code has no call that reloads a file, but reads it again for each change of its encoding. */
export async function reread({ uri, encoding }: TextDocument): Promise<void> {
  await workspace.openTextDocument(uri, { encoding: encoding === "utf8" ? "utf8bom" : "utf8" });
  await workspace.openTextDocument(uri, { encoding });
}

async function reloadOne(document: TextDocument | undefined): Promise<void> {
  if (!document || document.isDirty || !existsSync(document.uri.fsPath)) return;
  if (await switchBack(document)) return;
  if (!tabsOf(document.uri).length) return reread(document);
  // A key could leave this one in the wrong encoding. VS Code reloads it once its watcher reports the change.
  const { version } = document;
  const text = await readFile(document.uri.fsPath, "utf8").catch(() => document.getText());
  const current = () => document.isDirty || document.version !== version || bare(document.getText()) === bare(text);
  await until(workspace.onDidChangeTextDocument, current, RELOAD_TIMEOUT);
}

/** Whether `condition` came true in time. It is tried now, and after each event. */
export async function until(event: Event<unknown>, condition: () => boolean, timeout: number): Promise<boolean> {
  if (condition()) return true;
  return new Promise((resolve) => {
    const finish = (met: boolean) => {
      clearTimeout(timer);
      listener.dispose();
      resolve(met);
    };
    const timer = setTimeout(finish, timeout, false);
    const listener = event(() => {
      if (condition()) finish(true);
    });
  });
}

/** The language client takes a few promises to send a `didChange`, and an answer must not overtake it. */
export function changesSent(): Promise<void> {
  return setImmediate();
}

/** The server and VS Code escape a URI differently. */
export function normal(uri: string): string {
  return Uri.parse(uri).toString();
}

export function opened(uri: Uri): TextDocument | undefined {
  const wanted = uri.toString();
  return workspace.textDocuments.find((document) => document.uri.toString() === wanted);
}

/** Read at once, since a later read could see a change that came after the event. */
function onDisk(document: TextDocument): string {
  try {
    return createHash("sha256").update(readFileSync(document.uri.fsPath)).digest("hex");
  } catch {
    return "missing";
  }
}

function bare(text: string): string {
  return text.replace(/^\ufeff|\r/g, "");
}
