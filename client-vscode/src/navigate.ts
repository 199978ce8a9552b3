/** `mini/navigate`: relays a question to the editor's other language servers. */

import * as vscode from "vscode";
import type { Position, Range } from "vscode-languageclient";
import { changesSent } from "./buffers";
import { typescriptDiagnostics } from "./typescript";

type Params =
  | { kind: "definition" | "references"; uri: string; position: Position }
  | { kind: "symbols"; uri: string }
  | { kind: "symbols"; uri?: null; query: string }
  | { kind: "rename"; uri: string; position: Position; newName: string };

type Symbol = vscode.SymbolInformation | vscode.DocumentSymbol;

const execute = vscode.commands.executeCommand;

export async function navigate(params: Params): Promise<object | null> {
  if (params.uri == null) {
    const found = await execute<vscode.SymbolInformation[]>("vscode.executeWorkspaceSymbolProvider", params.query);
    return found.flatMap((symbol) => flatten(symbol, symbol.location.uri));
  }
  const document = await vscode.workspace.openTextDocument(vscode.Uri.parse(params.uri));
  const { uri } = document;
  // Until its project is loaded, TypeScript answers from the one file, and a rename would miss all the others.
  await typescriptDiagnostics(document);
  await changesSent();
  const outline = () => execute<Symbol[] | undefined>("vscode.executeDocumentSymbolProvider", uri);
  if (params.kind === "symbols") return (await outline())?.flatMap((symbol) => flatten(symbol, uri)) ?? null;

  const position = new vscode.Position(params.position.line, params.position.character);
  if (params.kind === "rename") return rename(uri, position, params.newName);
  const provider = { definition: "vscode.executeDefinitionProvider", references: "vscode.executeReferenceProvider" };
  const found = await execute<(vscode.Location | vscode.LocationLink)[]>(provider[params.kind], uri, position);
  // No server and no result look alike; a file that has a server has an outline.
  if (!found.length && !(await outline())) return null;
  return found.map((at) =>
    "uri" in at ? place(at.uri, at.range) : place(at.targetUri, at.targetSelectionRange ?? at.targetRange),
  );
}

async function rename(uri: vscode.Uri, position: vscode.Position, name: string): Promise<object | null> {
  // The public interface lists text edits only, and applying those without a move would break the project.
  type Edit = vscode.WorkspaceEdit & { _allEntries?(): object[] };
  const edit = await execute<Edit | undefined>("vscode.executeDocumentRenameProvider", uri, position, name);
  if (!edit) return null;
  if (edit._allEntries?.().some((entry) => "from" in entry)) throw new Error("This rename would also move files.");
  const changes = edit
    .entries()
    .map(
      ([file, edits]) =>
        [file.toString(), edits.map(({ range, newText }) => ({ range: asRange(range), newText }))] as const,
    );
  return { changes: Object.fromEntries(changes) };
}

function flatten(symbol: Symbol, uri: vscode.Uri): object[] {
  const kind = vscode.SymbolKind[symbol.kind].toLowerCase();
  if (!("children" in symbol)) return [{ name: symbol.name, kind, ...place(uri, symbol.location.range) }];
  const children = symbol.children.flatMap((child) => flatten(child, uri));
  return [
    { name: symbol.name, kind, ...place(uri, symbol.selectionRange), extent: asRange(symbol.range) },
    ...children,
  ];
}

export function place(uri: vscode.Uri, range: vscode.Range): { uri: string; range: Range } {
  return { uri: uri.toString(), range: asRange(range) };
}

function asRange({ start, end }: vscode.Range): Range {
  return { start: { line: start.line, character: start.character }, end: { line: end.line, character: end.character } };
}
