/**
 * VS Code's own TypeScript support reports only on files that have a tab, and says nothing when a file stays clean.
 * Asking its server directly gives an exact answer for any file.
 */

import { commands, Diagnostic, DiagnosticSeverity, extensions, Range, type TextDocument, workspace } from "vscode";

interface Place {
  line: number;
  offset: number;
}

interface Response {
  body?: { start: Place; end: Place; text: string; code: number; category: string }[];
}

export const TYPESCRIPT_SOURCE = "ts";
const SEVERITIES: Partial<Record<string, DiagnosticSeverity>> = {
  error: DiagnosticSeverity.Error,
  warning: DiagnosticSeverity.Warning,
};

/** Undefined where it does not check this file. It answers once the file's project is loaded. */
export async function typescriptDiagnostics(document: TextDocument): Promise<Diagnostic[] | undefined> {
  const language = /^(typescript|javascript)(react)?$/.exec(document.languageId)?.[1];
  const extension = extensions.getExtension("vscode.typescript-language-features");
  if (!language || !extension || workspace.getConfiguration(language).get("validate.enable") === false) return;
  await extension.activate();
  const responses = await Promise.all(
    ["syntacticDiagnosticsSync", "semanticDiagnosticsSync"].map((request) =>
      Promise.resolve(
        commands.executeCommand<Response | undefined>("typescript.tsserverRequest", request, { file: document.uri }),
      ).catch(() => undefined),
    ),
  );
  if (!responses.every((response) => response?.body)) return;
  return responses
    .flatMap((response) => response?.body ?? [])
    .map(({ start, end, text, code, category }) => {
      const range = new Range(start.line - 1, start.offset - 1, end.line - 1, end.offset - 1);
      const severity = SEVERITIES[category] ?? DiagnosticSeverity.Hint;
      return Object.assign(new Diagnostic(range, text, severity), { code, source: TYPESCRIPT_SOURCE });
    });
}
