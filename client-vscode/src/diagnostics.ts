/** `mini/diagnostics`: what the editor's other language servers report. */

import { extname } from "node:path";
import { setTimeout } from "node:timers/promises";
import { type Diagnostic, Disposable, languages, type TextDocument, Uri, workspace } from "vscode";
import { changesSent, opened, until } from "./buffers";
import { TYPESCRIPT_SOURCE, typescriptDiagnostics } from "./typescript";

interface Report {
  uri: string;
  fresh: boolean;
  diagnostics: Diagnostic[];
}

/** VS Code does not say which files a server checks, so this is learnt from the reports that go by. */
const checkedKinds = new Set<string>();
/** The files that were reported on since their text last changed. */
const fresh = new Set<string>();
/** TypeScript's latest answers. One that came too late serves the next request. */
const answers = new WeakMap<TextDocument, { version: number; diagnostics: Diagnostic[] }>();

export function watchDiagnostics(): Disposable {
  const reported = (uris: readonly Uri[]) => {
    for (const uri of uris.filter(({ scheme }) => scheme === "file")) {
      // Extensions clear the list of any file that closes, whether they check it or not.
      if (opened(uri) || languages.getDiagnostics(uri).length) checkedKinds.add(kind(uri));
      fresh.add(uri.toString());
    }
  };
  reported(languages.getDiagnostics().map(([uri]) => uri));
  return Disposable.from(
    languages.onDidChangeDiagnostics(({ uris }) => reported(uris)),
    workspace.onDidOpenTextDocument(({ uri }) => {
      // A server clears a file's list when it closes, which says nothing about its text.
      if (!languages.getDiagnostics(uri).length) fresh.delete(uri.toString());
    }),
    workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length) fresh.delete(document.uri.toString());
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
  const { version } = document;
  const asked = typescriptDiagnostics(document).then((diagnostics) => {
    if (diagnostics) answers.set(document, { version, diagnostics });
    return diagnostics !== undefined;
  });
  if (await Promise.race([asked, setTimeout(timeout, true)])) {
    const answer = answers.get(document);
    if (answer?.version !== version) return { uri: name, fresh: false, diagnostics: languages.getDiagnostics(uri) };
    const others = languages.getDiagnostics(uri).filter(({ source }) => source !== TYPESCRIPT_SOURCE);
    return { uri: name, fresh: true, diagnostics: [...answer.diagnostics, ...others] };
  }
  if (!checkedKinds.has(kind(uri))) return;
  const inTime = await until(languages.onDidChangeDiagnostics, () => fresh.has(uri.toString()), deadline - Date.now());
  return { uri: name, fresh: inTime, diagnostics: languages.getDiagnostics(uri) };
}

function kind(uri: Uri): string {
  return extname(uri.path) || uri.path;
}
