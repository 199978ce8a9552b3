/** `mini/diagnostics`: what the editor's other language servers report. */

import { extname } from "node:path";
import { setTimeout } from "node:timers/promises";
import { type Diagnostic, Disposable, languages, Uri, workspace } from "vscode";
import { changesSent, opened } from "./buffers";
import { tabsOf } from "./text";
import { TYPESCRIPT_SOURCE, typescriptDiagnostics } from "./typescript";

interface Report {
  uri: string;
  fresh: boolean;
  diagnostics: Diagnostic[];
}

/** VS Code does not say which files a server checks, so this is learnt from the reports that go by. */
const checkedKinds = new Set<string>();
/** Kinds whose files are not waited for while they have no tab, since that was once in vain. */
const needsTab = new Set<string>();
/** When each file was reported on, if that was since its text last changed. */
const fresh = new Map<string, number>();
/** By kind, the last change of a file. It may break others, whose reports come after its own or not at all. */
const lastChange = new Map<string, { uri: string; at: number }>();
let lastReport = 0;

const POLL = 10;
const QUIET = 500;
const PATIENCE_WITHOUT_TAB = 4000;

export function watchDiagnostics(): Disposable {
  const reported = (uris: readonly Uri[]) => {
    for (const uri of uris.filter(({ scheme }) => scheme === "file")) {
      // Extensions clear the list of any file that closes, whether they check it or not.
      if (opened(uri) || languages.getDiagnostics(uri).length) checkedKinds.add(kind(uri));
      if (opened(uri) && !tabsOf(uri).length && languages.getDiagnostics(uri).length) needsTab.delete(kind(uri));
      lastReport = Date.now();
      fresh.set(uri.toString(), lastReport);
    }
  };
  reported(languages.getDiagnostics().map(([uri]) => uri));
  return Disposable.from(
    languages.onDidChangeDiagnostics(({ uris }) => reported(uris)),
    workspace.onDidOpenTextDocument(({ uri }) => {
      // A server clears a file's list when it closes, which says nothing about its text.
      if (!languages.getDiagnostics(uri).length) fresh.delete(uri.toString());
    }),
    // clangd and others read from the disk what a file includes.
    workspace.onDidSaveTextDocument(({ uri }) => lastChange.set(kind(uri), { uri: uri.toString(), at: Date.now() })),
    workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (!contentChanges.length || document.uri.scheme !== "file") return;
      fresh.delete(document.uri.toString());
      lastChange.set(kind(document.uri), { uri: document.uri.toString(), at: Date.now() });
    }),
  );
}

export async function diagnose({ uris, timeout }: { uris: string[]; timeout: number }): Promise<Report[]> {
  if (!uris.length) {
    return languages
      .getDiagnostics()
      .filter(([uri, diagnostics]) => uri.scheme === "file" && diagnostics.length)
      .map(([uri, diagnostics]) => ({ uri: uri.toString(), fresh: fresh.has(uri.toString()), diagnostics }));
  }
  const reports = await Promise.all(uris.map((uri) => reportOn(uri, timeout)));
  await changesSent();
  return reports.flatMap((report) => report ?? []);
}

async function reportOn(name: string, timeout: number): Promise<Report | undefined> {
  const deadline = Date.now() + timeout;
  const uri = Uri.parse(name);
  const document = await workspace.openTextDocument(uri).then(undefined, () => undefined);
  if (!document) return;
  const answer = await Promise.race([typescriptDiagnostics(document), setTimeout(timeout, "late" as const)]);
  if (answer === "late") return { uri: name, fresh: false, diagnostics: [] };
  if (answer) {
    const others = languages.getDiagnostics(uri).filter(({ source }) => source !== TYPESCRIPT_SOURCE);
    return { uri: name, fresh: true, diagnostics: [...answer, ...others] };
  }
  if (!checkedKinds.has(kind(uri))) return;
  const giveUpAt = Date.now() + PATIENCE_WITHOUT_TAB;
  while (!isFresh(uri) && Date.now() < deadline) {
    if (!fresh.has(uri.toString()) && !tabsOf(uri).length) {
      if (Date.now() > giveUpAt) needsTab.add(kind(uri));
      if (needsTab.has(kind(uri))) break;
    }
    await setTimeout(POLL);
  }
  return { uri: name, fresh: isFresh(uri), diagnostics: languages.getDiagnostics(uri) };
}

function isFresh(uri: Uri): boolean {
  const reportedAt = fresh.get(uri.toString());
  const change = lastChange.get(kind(uri));
  if (reportedAt === undefined) return false;
  if (!change || reportedAt >= change.at) return true;
  const isAnswered = fresh.has(change.uri) || Date.now() > change.at + PATIENCE_WITHOUT_TAB;
  return isAnswered && Date.now() > Math.max(lastReport, change.at) + QUIET;
}

function kind(uri: Uri): string {
  return extname(uri.path) || uri.path;
}
