/** One server a folder, and which of them the user is working with. */

import { basename } from "node:path";
import { EventEmitter, type ExtensionContext, type TextDocument, Uri, window, workspace } from "vscode";
import { find } from "./install";
import { note, Problem } from "./messages";
import type { Change, Outcome, Update } from "./protocol";
import { rootOf } from "./root";
import { type Owner, Server } from "./server";

export class Servers implements Owner {
  private readonly byRoot = new Map<string, Server>();
  private readonly updates = new EventEmitter<void>();
  private readonly transcriptUpdates = new EventEmitter<{ server: Server; update: Update }>();
  private readonly endings = new EventEmitter<{ server: Server; outcome: Outcome }>();
  private readonly questions = new EventEmitter<Server>();
  private readonly changes = new EventEmitter<void>();
  readonly onChanges = this.changes.event;
  readonly onUpdate = this.updates.event;
  readonly onTranscriptUpdate = this.transcriptUpdates.event;
  readonly onEnd = this.endings.event;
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
    const root = uri && this.rootOf(uri);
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
    const root = (uri && this.rootOf(uri)) ?? this.current?.root ?? workspace.workspaceFolders?.[0]?.uri.fsPath;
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
    return (this.rootOf(document.uri) ?? this.current?.root) === server.root;
  }

  updated(): void {
    this.updates.fire();
  }

  changed(): void {
    this.changes.fire();
  }

  transcriptUpdated(server: Server, update: Update): void {
    this.transcriptUpdates.fire({ server, update });
  }

  ended(server: Server, outcome: Outcome): void {
    this.endings.fire({ server, outcome });
  }

  asked(server: Server): void {
    this.questions.fire(server);
  }

  private rootOf(uri: Uri): string | undefined {
    return rootOf(uri, (folder) => this.byRoot.has(folder));
  }

  private remove(root: string): void {
    const server = this.byRoot.get(root);
    this.byRoot.delete(root);
    if (server === this.current) this.current = undefined;
    void server?.stop();
  }
}
