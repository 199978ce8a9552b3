/** The side bar's webview: feeds it the current server's transcript, and carries out what the user does there. */

import { randomUUID } from "node:crypto";
import { stat } from "node:fs/promises";
import { basename, resolve } from "node:path";
import * as vscode from "vscode";
import { note, report, tell } from "./messages";
import { place } from "./navigate";
import { contains } from "./paths";
import {
  type FromPanel,
  type Outcome,
  PANEL_COMMANDS,
  type Skill,
  type Suggestion,
  type ToPanel,
  type Update,
} from "./protocol";
import type { Server } from "./server";
import type { Servers } from "./servers";

const HISTORY = 100;
const FRAME = 16;

export class Panel implements vscode.WebviewViewProvider {
  private view?: vscode.WebviewView;
  private shown?: Server;
  private queue: Update[] = [];
  private lastView = "";
  private ready = false;
  private focusWhenReady = false;

  constructor(private readonly servers: Servers) {
    servers.context.subscriptions.push(
      vscode.window.registerWebviewViewProvider("mini.panel", this, {
        webviewOptions: { retainContextWhenHidden: true },
      }),
      servers.onUpdate(() => this.draw()),
      servers.onTranscriptUpdate(({ server, update }) => this.forward(server, update)),
      servers.onEnd(({ server, outcome }) => this.announceEnd(server, outcome)),
      servers.onQuestion((server) => this.pointTo(server, "mini has a question")),
      vscode.window.onDidChangeActiveTextEditor(() => this.draw()),
      vscode.window.onDidChangeTextEditorSelection(() => this.draw()),
    );
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    const dist = vscode.Uri.joinPath(this.servers.context.extensionUri, "dist");
    this.view = view;
    view.webview.options = { enableScripts: true, enableForms: false, localResourceRoots: [dist] };
    view.webview.html = page(view.webview, dist);
    view.webview.onDidReceiveMessage((message: FromPanel) => this.handle(message).catch(report));
    view.onDidDispose(() => {
      this.view = undefined;
      this.ready = false;
    });
  }

  async reveal(takeFocus: boolean): Promise<void> {
    if (takeFocus || !this.view?.visible) {
      await vscode.commands.executeCommand("mini.panel.focus", { preserveFocus: !takeFocus });
    }
    if (takeFocus) this.post({ type: "focus" });
    this.focusWhenReady = takeFocus && !this.ready;
  }

  async remember(prompt: string): Promise<void> {
    const prompts = [...this.history.filter((old) => old !== prompt), prompt].slice(-HISTORY);
    this.post({ type: "history", prompts });
    await this.servers.context.workspaceState.update("history", prompts);
  }

  private get history(): string[] {
    return this.servers.context.workspaceState.get("history", []);
  }

  private post(message: ToPanel): void {
    if (this.ready) void this.view?.webview.postMessage(message);
  }

  private draw(): void {
    const server = this.servers.current;
    const waiting = this.servers.all.filter(({ question }) => question).length;
    if (this.view && (this.view.badge?.value ?? 0) !== waiting) {
      this.view.badge = { value: waiting, tooltip: "mini is waiting for an answer" };
    }
    if (!this.ready) return;
    if (server !== this.shown) {
      this.shown = server;
      this.queue = [];
      if (this.view?.visible) server?.wake().catch(report);
      const updates: Update[] = [{ type: "clear" }];
      for (const entry of server?.entries.values() ?? []) updates.push({ type: "put", entry });
      this.post({ type: "updates", updates });
    }
    const several = this.servers.all.length > 1 || (vscode.workspace.workspaceFolders?.length ?? 0) > 1;
    const editor = server && this.editorFor(server);
    const view = {
      state: server?.state,
      question: server?.question,
      folder: several ? server?.folder.name : undefined,
      place: editor && describe(editor),
    };
    // Every keystroke in an editor comes here, and few change anything.
    const json = JSON.stringify(view);
    if (json !== this.lastView) this.post({ type: "view", view: JSON.parse(json) as typeof view });
    this.lastView = json;
  }

  /** The updates of one frame go in one message. */
  private forward(server: Server, update: Update): void {
    if (server !== this.shown) return;
    if (!this.queue.length) setTimeout(() => this.post({ type: "updates", updates: this.queue.splice(0) }), FRAME);
    this.queue.push(update);
  }

  private announceEnd(server: Server, { status }: Outcome): void {
    if (status !== "cancelled") this.pointTo(server, status === "done" ? "mini is done" : "mini did not finish");
  }

  /** Opening the side bar unasked could close a view that the user is typing in. */
  private pointTo(server: Server, text: string): void {
    if (this.view?.visible && server === this.servers.current) return;
    tell("info", `${text} in ${server.folder.name}.`, { Show: ["mini.open", server.folder.uri] });
  }

  private editorFor(server: Server): vscode.TextEditor | undefined {
    const editor = vscode.window.activeTextEditor;
    return editor?.document.uri.scheme === "file" && this.servers.owns(server, editor.document) ? editor : undefined;
  }

  private async handle(message: FromPanel): Promise<void> {
    const server = this.shown;
    switch (message.type) {
      case "ready":
        this.ready = true;
        this.shown = undefined;
        this.lastView = "";
        this.draw();
        this.post({ type: "history", prompts: this.history });
        if (this.focusWhenReady) this.post({ type: "focus" });
        this.focusWhenReady = false;
        return;
      case "warm":
        if (server?.started) server.request("mini/warm").catch(note);
        return;
      case "send":
        return this.send(message.text, message.withPlace);
      case "answer":
        if (server?.question?.id === message.id) server.question.answer(message.answer);
        return;
      case "command":
        if (PANEL_COMMANDS.includes(message.name)) await vscode.commands.executeCommand(`mini.${message.name}`);
        return;
      case "suggest":
        if (server?.started)
          this.post({ type: "suggestions", word: message.word, items: await suggest(server, message.word) });
        return;
      case "find":
        if (server) this.post({ type: "files", paths: await existing(server.root, message.paths) });
        return;
      case "open":
        return server && open(server.root, message.file, message.line);
      case "copy":
        return vscode.env.clipboard.writeText(message.text);
    }
  }

  private async send(prompt: string, withPlace: boolean): Promise<void> {
    try {
      const server = this.servers.use();
      const editor = withPlace ? this.editorFor(server) : undefined;
      this.remember(prompt).catch(note);
      await server.begin("mini.run", {
        prompt,
        ...(editor && place(editor.document.uri, editor.selection)),
        wait: false,
      });
    } catch (error) {
      this.post({ type: "unsent", text: prompt });
      throw error;
    }
  }
}

function describe({ document, selection: { start, end, isEmpty } }: vscode.TextEditor): string {
  const last = end.character ? end.line + 1 : end.line;
  const lines = isEmpty ? "" : last > start.line + 1 ? `:${start.line + 1}-${last}` : `:${start.line + 1}`;
  return basename(document.fileName) + lines;
}

async function suggest(server: Server, word: string): Promise<Suggestion[]> {
  const query = word.slice(1);
  if (word.startsWith("@")) {
    return (await server.request<string[]>("mini/files", { query })).map((path) => ({ text: `@${path}` }));
  }
  const skills = await server.request<Skill[]>("mini/skills");
  return skills
    .filter(({ name }) => name.includes(query))
    .map(({ name, description }) => ({ text: `/${name}`, detail: description }));
}

/** Only under ROOT: the names are the model's, and on Windows even looking at a path can reach the network. */
async function existing(root: string, paths: string[]): Promise<string[]> {
  const isFile = async (path: string) => contains(root, path) && (await stat(path).catch(() => undefined))?.isFile();
  const found = await Promise.all(paths.map((path) => isFile(resolve(root, path))));
  return paths.filter((_, index) => found[index]);
}

async function open(root: string, file: string, line?: number): Promise<void> {
  const uri = file.startsWith("file://") ? vscode.Uri.parse(file) : vscode.Uri.file(resolve(root, file));
  const selection = line ? new vscode.Range(line - 1, 0, line - 1, 0) : undefined;
  await vscode.commands.executeCommand("vscode.open", uri, { selection });
}

function page(webview: vscode.Webview, dist: vscode.Uri): string {
  const nonce = randomUUID();
  const address = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  const policy = [
    "default-src 'none'",
    `script-src 'nonce-${nonce}'`,
    `style-src ${webview.cspSource}`,
    `font-src ${webview.cspSource}`,
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ];
  return `<!doctype html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
    <link rel="stylesheet" href="${address("panel.css")}">
  </head>
  <body><script nonce="${nonce}" src="${address("panel.js")}"></script></body>
</html>`;
}
