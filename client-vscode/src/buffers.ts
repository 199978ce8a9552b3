/** `mini/save` and `mini/reload`. */

import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { setImmediate } from "node:timers/promises";
import { Disposable, type Event, type TextDocument, Uri, workspace } from "vscode";

const RELOAD_TIMEOUT = 3000;

/** What was on disk when each buffer became dirty. VS Code's own check misses a change that keeps the file's size. */
const bases = new WeakMap<TextDocument, Promise<string>>();

export function watchBuffers(): Disposable {
  const track = (document: TextDocument) => {
    if (!document.isDirty) bases.delete(document);
    else if (document.uri.scheme === "file" && !bases.has(document)) bases.set(document, onDisk(document));
  };
  workspace.textDocuments.forEach(track);
  return Disposable.from(
    workspace.onDidOpenTextDocument(track),
    workspace.onDidSaveTextDocument(track),
    workspace.onDidChangeTextDocument(({ document }) => track(document)),
  );
}

export async function save({ uris }: { uris: string[] }): Promise<{ saved: string[] }> {
  const done = await Promise.all(uris.map((uri) => saveOne(opened(uri))));
  await changesSent();
  return { saved: uris.filter((_, index) => done[index]) };
}

async function saveOne(document: TextDocument | undefined): Promise<boolean> {
  if (!document?.isDirty) return true;
  return (await bases.get(document)) === (await onDisk(document)) && document.save();
}

/** VS Code has no call that reloads one file, but does so by itself once its watcher reports the change. */
export async function reload({ uris }: { uris: string[] }): Promise<null> {
  await Promise.all(
    uris.map(async (uri) => {
      const document = opened(uri);
      if (!document) return;
      const { version } = document;
      const text = await readFile(document.uri.fsPath, "utf8").catch(() => document.getText());
      const current = () => document.isDirty || document.version !== version || bare(document.getText()) === bare(text);
      await until(workspace.onDidChangeTextDocument, current, RELOAD_TIMEOUT);
    }),
  );
  await changesSent();
  return null;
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

function opened(uri: string): TextDocument | undefined {
  const wanted = normal(uri);
  return workspace.textDocuments.find((document) => document.uri.toString() === wanted);
}

function onDisk(document: TextDocument): Promise<string> {
  return readFile(document.uri.fsPath).then(
    (data) => createHash("sha256").update(data).digest("hex"),
    () => "missing",
  );
}

function bare(text: string): string {
  return text.replace(/^\ufeff|\r/g, "");
}
