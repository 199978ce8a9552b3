/** One server a folder, and which of them the user is working with. */

import { basename } from "node:path";
import { EventEmitter, type ExtensionContext, type TextDocument, Uri, window, workspace } from "vscode";
import { find } from "./install";
import { note, Problem } from "./messages";
import { projectOf } from "./paths";
import type { Change, Event } from "./protocol";
import { type Owner, Server } from "./server";

export class Servers implements Owner {
  private readonly byRoot = new Map<string, Server>();
  private readonly updates = new EventEmitter<void>();
  private readonly events = new EventEmitter<{ server: Server; event: Event }>();
  private readonly questions = new EventEmitter<Server>();
  private readonly changes = new EventEmitter<void>();
  readonly onChanges = this.changes.event;
  readonly onUpdate = this.updates.event;
  readonly onEvent = this.events.event;
  readonly onQuestion = this.questions.event;
  /** The one that the panel shows and commands go to. It follows the active file. */
  current?: Server;

  constructor(readonly context: ExtensionContext) {
    context.subscriptions.push(
      window.onDidChangeActiveTextEditor(() => this.follow()),
      workspace.onDidChangeWorkspaceFolders(({ removed }) => {
        for (const { uri } of removed) this.remove(uri.fsPath);
        this.follow();
      }),
    );
  }

  get all(): Server[] {
    return [...this.byRoot.values()];
  }

  at(root: string): Server {
    const uri = Uri.file(root);
    const folder = workspace.workspaceFolders?.find((folder) => folder.uri.fsPath === root);
    const server = this.byRoot.get(root) ?? new Server(folder ?? { uri, name: basename(root), index: 0 }, this);
    this.byRoot.set(root, server);
    return server;
  }

  /** The server for a file, which becomes the current one; else the current one. */
  use(uri?: Uri): Server {
    const root = uri && rootOf(uri);
    if (root) this.select(this.at(root));
    if (this.current) return this.current;
    throw new Problem("mini needs a folder or a saved file to work on.", { "Open Folder": ["vscode.openFolder"] });
  }

  select(server: Server): void {
    if (server === this.current) return;
    this.current = server;
    this.updated();
    this.changed();
  }

  /** Starts the active file's server, for its code actions. Installing waits until the user turns to mini. */
  follow(): void {
    const uri = window.activeTextEditor?.document.uri;
    const root = (uri && rootOf(uri)) ?? this.current?.root ?? workspace.workspaceFolders?.[0]?.uri.fsPath;
    if (!root) return this.updated();
    const isNew = !this.byRoot.has(root);
    const server = this.at(root);
    this.select(server);
    try {
      if (isNew && find(this.context)) server.start().catch(note);
    } catch (error) {
      note(error);
    }
  }

  /** What mini changed in a file, and which server did. */
  changeOf(uri: Uri | undefined): { server: Server; change: Change } | undefined {
    if (!uri) return undefined;
    for (const server of this.all) {
      const change = server.changes.of(uri.toString());
      if (change) return { server, change };
    }
    return undefined;
  }

  owns(server: Server, document: TextDocument): boolean {
    return (rootOf(document.uri) ?? this.current?.root) === server.root;
  }

  updated(): void {
    this.updates.fire();
  }

  changed(): void {
    this.changes.fire();
  }

  appended(server: Server, event: Event): void {
    this.events.fire({ server, event });
  }

  asked(server: Server): void {
    this.questions.fire(server);
  }

  private remove(root: string): void {
    const server = this.byRoot.get(root);
    this.byRoot.delete(root);
    if (server === this.current) this.current = undefined;
    void server?.stop();
  }
}

function rootOf(uri: Uri): string | undefined {
  if (uri.scheme !== "file") return undefined;
  return workspace.workspaceFolders?.length ? workspace.getWorkspaceFolder(uri)?.uri.fsPath : projectOf(uri.fsPath);
}
