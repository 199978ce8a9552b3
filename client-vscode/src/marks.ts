/** Marks the lines that mini changed, with Keep and Revert above each hunk. */

import * as vscode from "vscode";
import type { Hunk } from "./protocol";
import type { Servers } from "./servers";

export function showMarks(servers: Servers): vscode.Disposable {
  const added = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    backgroundColor: new vscode.ThemeColor("diffEditor.insertedLineBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.addedForeground"),
    overviewRulerLane: vscode.OverviewRulerLane.Left,
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
  });
  const removed = vscode.window.createTextEditorDecorationType({
    isWholeLine: true,
    borderStyle: "solid",
    borderWidth: "1px 0 0 0",
    borderColor: new vscode.ThemeColor("editorGutter.deletedBackground"),
    overviewRulerColor: new vscode.ThemeColor("editorOverviewRuler.deletedForeground"),
    overviewRulerLane: vscode.OverviewRulerLane.Left,
  });
  const lensesChanged = new vscode.EventEmitter<void>();

  const draw = () => {
    for (const editor of vscode.window.visibleTextEditors) {
      const { document } = editor;
      const hunks = servers.changeOf(document.uri)?.change.hunks ?? [];
      const mark = (hunk: Hunk) => ({ range: rangeOf(hunk, document), hoverMessage: before(hunk, document) });
      editor.setDecorations(added, hunks.filter(({ count }) => count).map(mark));
      editor.setDecorations(removed, hunks.filter(({ count }) => !count).map(mark));
    }
    const active = servers.changeOf(vscode.window.activeTextEditor?.document.uri);
    void vscode.commands.executeCommand("setContext", "mini.fileChanged", active !== undefined);
  };

  const provideCodeLenses = (document: vscode.TextDocument) =>
    (servers.changeOf(document.uri)?.change.hunks ?? []).flatMap((hunk) => {
      const lens = (title: string, command: string) =>
        new vscode.CodeLens(rangeOf(hunk, document), { title, command, arguments: [document.uri, { hunk: hunk.id }] });
      return [
        lens("$(check)\u00a0Keep", "mini.keepHunk"),
        lens("$(discard)\u00a0Revert", "mini.revertHunk"),
        lens(size([hunk]), "mini.diff"),
      ];
    });

  return vscode.Disposable.from(
    added,
    removed,
    vscode.languages.registerCodeLensProvider(
      { scheme: "file" },
      { provideCodeLenses, onDidChangeCodeLenses: lensesChanged.event },
    ),
    servers.onChanges(() => {
      draw();
      lensesChanged.fire();
    }),
    vscode.window.onDidChangeVisibleTextEditors(draw),
    vscode.window.onDidChangeActiveTextEditor(draw),
    vscode.workspace.onDidChangeTextDocument(({ document }) => {
      for (const server of servers.all) server.changes.refreshFile(document.uri.toString());
    }),
  );
}

export function rangeOf({ line, count }: Hunk, document: vscode.TextDocument): vscode.Range {
  const at = (line: number) => document.lineAt(Math.min(line, document.lineCount - 1)).range;
  return at(line).union(at(line + Math.max(count - 1, 0)));
}

/** Such as `+3 −1`. */
export function size(hunks: Hunk[]): string {
  const added = hunks.reduce((sum, { count }) => sum + count, 0);
  const removed = hunks.reduce((sum, { removed }) => sum + (removed.match(/[^\n]*\n|[^\n]+$/g)?.length ?? 0), 0);
  return [added && `+${added}`, removed && `−${removed}`].filter(Boolean).join(" ");
}

function before({ removed }: Hunk, { languageId }: vscode.TextDocument): vscode.MarkdownString | undefined {
  if (!removed) return undefined;
  // Longer than any run of backticks in the text, which therefore cannot close it.
  const fence = "`".repeat((removed.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length + 1), 3));
  return new vscode.MarkdownString(`Before mini's change:\n${fence}${languageId}\n${removed.trimEnd()}\n${fence}`);
}
