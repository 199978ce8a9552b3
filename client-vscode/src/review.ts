/** The list of changed files, the native diff, and the commands that keep and revert. */

import { basename, dirname } from "node:path";
import * as vscode from "vscode";
import { rangeOf, size } from "./marks";
import { tell } from "./messages";
import type { Change, Hunk } from "./protocol";
import type { Server } from "./server";
import type { Servers } from "./servers";

const ORIGINAL = "mini-original";

export function showChanges(servers: Servers): vscode.Disposable {
  const listChanged = new vscode.EventEmitter<void>();
  const originalChanged = new vscode.EventEmitter<vscode.Uri>();
  // The list's items are URIs, so its buttons pass what the editor's menus pass.
  const list = vscode.window.createTreeView<vscode.Uri>("mini.changes", {
    treeDataProvider: {
      onDidChangeTreeData: listChanged.event,
      getChildren: () => servers.current?.changes.all.map(({ uri }) => vscode.Uri.parse(uri)),
      getTreeItem: (uri) => item(uri, servers.changeOf(uri)?.change),
    },
  });
  const originals = vscode.workspace.registerTextDocumentContentProvider(ORIGINAL, {
    onDidChange: originalChanged.event,
    async provideTextDocumentContent(original) {
      const uri = original.with({ scheme: "file" });
      const found = servers.changeOf(uri);
      if (found) return found.server.request<string>("mini/original", { uri: found.change.uri });
      return vscode.workspace.openTextDocument(uri).then(
        (document) => document.getText(),
        () => "",
      );
    },
  });
  let listed = "";
  const listener = servers.onChanges(() => {
    const changes = servers.current?.changes.all ?? [];
    void vscode.commands.executeCommand("setContext", "mini.hasChanges", changes.length > 0);
    list.description = size(changes.flatMap(({ hunks }) => hunks));
    // Each refresh flashes a progress bar, and most keystrokes leave the list as it is.
    const rows = JSON.stringify(changes.map(({ uri, kind, hunks }) => [uri, kind, size(hunks)]));
    if (rows !== listed) listChanged.fire();
    listed = rows;
    for (const { uri } of vscode.workspace.textDocuments) if (uri.scheme === ORIGINAL) originalChanged.fire(uri);
  });
  return vscode.Disposable.from(list, originals, listener);
}

function item(uri: vscode.Uri, change: Change | undefined): vscode.TreeItem {
  const item = new vscode.TreeItem(uri);
  if (change) {
    const { path, kind, hunks } = change;
    const parts = [dirname(path) === "." ? "" : dirname(path), kind === "modified" ? "" : kind, size(hunks)];
    item.description = parts.filter(Boolean).join(" · ");
  }
  item.command = { title: "Compare", command: "mini.diff", arguments: [uri] };
  return item;
}

export function reviewCommands(servers: Servers) {
  const changed = (uri = vscode.window.activeTextEditor?.document.uri) => {
    const found = servers.changeOf(uri);
    if (!found) throw new Error("mini has no change to review in this file.");
    return found;
  };
  const onFile = (act: typeof keep) => (uri?: vscode.Uri) => {
    const { server, change } = changed(uri);
    return act(server, { uri: change.uri });
  };
  const onHunk = (act: typeof keep) => (uri?: vscode.Uri, lens?: { hunk?: Hunk["id"] }) => {
    const { server, change } = changed(uri);
    return act(server, { uri: change.uri, hunk: lens?.hunk ?? atCursor(change).id });
  };
  const someChanges = () => {
    const changes = servers.use().changes.all;
    if (!changes.length) tell("info", "mini has no changes to review.");
    return changes;
  };

  return {
    keep: () => keep(servers.use()),
    revert: () => revert(servers.use()),
    keepFile: onFile(keep),
    revertFile: onFile(revert),
    keepHunk: onHunk(keep),
    revertHunk: onHunk(revert),
    diff: (uri?: vscode.Uri) => diff(changed(uri).change),
    async review() {
      const changes = someChanges();
      const [first, ...others] = changes.filter(({ hunks }) => hunks.length);
      if (!first) return changes.length ? vscode.commands.executeCommand("mini.changes.focus") : undefined;
      if (!others.length) return diff(first);
      const files = [first, ...others].map((change) => [vscode.Uri.parse(change.uri), ...sides(change)]);
      await vscode.commands.executeCommand("vscode.changes", "mini's changes", files);
    },
    async nextChange() {
      const editor = vscode.window.activeTextEditor;
      const here = editor?.document.uri.toString();
      const stops = someChanges()
        .filter(({ kind }) => kind !== "deleted")
        .flatMap(({ uri, hunks }) => hunks.map(({ line }) => ({ uri, line })));
      const below = stops.find(({ uri, line }) => uri === here && line > (editor?.selection.active.line ?? 0));
      const stop = below ?? stops[(stops.findLastIndex(({ uri }) => uri === here) + 1) % stops.length];
      if (!stop) return;
      const selection = new vscode.Range(stop.line, 0, stop.line, 0);
      await vscode.window.showTextDocument(vscode.Uri.parse(stop.uri), { selection });
    },
  };
}

async function keep(server: Server, ...target: object[]): Promise<void> {
  await server.command("mini.keep", ...target);
  server.changes.refresh();
}

async function revert(server: Server, ...target: object[]): Promise<void> {
  const { text, left } = await server.command<{ text: string; left: string[] }>("mini.revert", ...target);
  if (left.length || !target.length) tell(left.length ? "warning" : "info", text);
  server.changes.refresh();
}

function atCursor({ hunks }: Change): Hunk {
  const editor = vscode.window.activeTextEditor;
  const hunk = editor && hunks.find((hunk) => rangeOf(hunk, editor.document).contains(editor.selection.active));
  if (!hunk) throw new Error("The cursor is not on one of mini's changes.");
  return hunk;
}

function sides(change: Change): [vscode.Uri, vscode.Uri | undefined] {
  const uri = vscode.Uri.parse(change.uri);
  return [uri.with({ scheme: ORIGINAL }), change.kind === "deleted" ? undefined : uri];
}

async function diff(change: Change): Promise<void> {
  const [before, after] = sides(change);
  if (!change.hunks.length) {
    // It only moved, or it is empty or not text.
    if (after) await vscode.commands.executeCommand("vscode.open", after);
    else tell("info", `mini deleted ${change.path}, which has no text to show.`);
  } else if (after)
    await vscode.commands.executeCommand("vscode.diff", before, after, `${basename(change.path)} (mini's changes)`);
  else await vscode.commands.executeCommand("vscode.open", before, {}, `${basename(change.path)} (deleted by mini)`);
}
