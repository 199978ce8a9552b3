/** One folder's server: its life, and what it has reported. */

import { randomUUID } from "node:crypto";
import type { ExtensionContext, TextDocument, WorkspaceFolder } from "vscode";
import type { LanguageClient } from "vscode-languageclient/node";
import { Changes } from "./changes";
import { createClient } from "./client";
import { applyUpdate, type Entries } from "./entries";
import { find, install, storage } from "./install";
import { note, OPEN_SETTINGS, Problem, reason, report, SHOW_LOG, tell } from "./messages";
import type { Answer, Change, Choice, Entry, Event, Outcome, Question, State, Update } from "./protocol";
import { environment } from "./settings";

const CRASH_LIMIT = 3;
const CRASH_PERIOD = 60_000;

export interface Owner {
  readonly context: ExtensionContext;
  owns(server: Server, document: TextDocument): boolean;
  /** The server's state or question is different now. */
  updated(): void;
  /** So are its `changes`. */
  changed(): void;
  transcriptUpdated(server: Server, update: Update): void;
  ended(server: Server, outcome: Outcome): void;
  asked(server: Server): void;
}

export class Server {
  /** Undefined until the server is in use. */
  state?: State;
  question?: Question & { answer(answer: Answer | null): void };
  /** Asking does not wake the server, which reports a review from before the window opened as soon as it starts. */
  readonly changes = new Changes(
    async (params) => (await this.starting)?.sendRequest<Change[]>("mini/changes", params) ?? [],
    () => this.owner.changed(),
  );
  /** For a panel that opens later. Unlike `mini/entries`, this outlives a server that stops. */
  readonly entries: Entries = new Map();

  private starting?: Promise<LanguageClient>;
  private stopping?: Promise<void>;
  private waking?: Promise<LanguageClient>;
  private client?: LanguageClient;
  private crashes: number[] = [];
  private restartWhenIdle = false;
  // What a restart must bring back.
  private conversation: string | null = null;
  /** What the user picked, apart from `plan`. A value that the server only reported would outrank the settings. */
  private chosen: Partial<Pick<State, Choice>> = {};
  /** Whether `plan` lies over that, once the user has picked a mode. Accepting a plan and resuming change it too. */
  private plan?: boolean;
  /** The client whose server has all of that back. Until then, its states would overwrite what it still lacks. */
  private restored?: LanguageClient;

  constructor(
    readonly folder: WorkspaceFolder,
    private readonly owner: Owner,
  ) {}

  get root(): string {
    return this.folder.uri.fsPath;
  }

  private get busy(): boolean {
    return this.state !== undefined && this.state.state !== "idle";
  }

  get started(): boolean {
    return this.starting !== undefined;
  }

  /** Starts the server, and installs it first if need be. It stays small until it is woken. */
  start(): Promise<LanguageClient> {
    this.starting ??= this.launch().catch((error: unknown) => {
      this.starting = undefined;
      throw error;
    });
    return this.starting;
  }

  /** Starts the server, and brings back what a restart lost. All requests wait for this. */
  wake(): Promise<LanguageClient> {
    const waking: Promise<LanguageClient> = (this.waking ??= this.restore().catch((error: unknown) => {
      if (this.waking === waking) this.waking = undefined;
      throw error;
    }));
    return waking;
  }

  async stop(): Promise<void> {
    const client = await this.starting?.catch(() => undefined);
    if (!client || client !== this.client) return;
    this.gone();
    this.stopping = client.dispose().catch(note);
    await this.stopping;
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.wake();
  }

  /** The server reads its settings and key as it starts. A running task may finish first. */
  reconfigure(changed: Choice[] = []): void {
    this.chosen = Object.fromEntries(Object.entries(this.chosen).filter(([key]) => !changed.includes(key as Choice)));
    if (changed.includes("mode")) this.plan = undefined;
    this.restartWhenIdle = this.busy;
    if (this.starting && !this.restartWhenIdle) this.restart().catch(report);
  }

  async request<T>(method: string, params: object = {}): Promise<T> {
    return (await this.wake()).sendRequest<T>(method, params);
  }

  async command<T>(command: string, ...args: unknown[]): Promise<T> {
    return execute(await this.wake(), command, ...args);
  }

  /** For a command that does not wait. A task that cannot begin has no events, and says so only in its answer. */
  async begin(command: string, ...args: unknown[]): Promise<void> {
    const outcome = await this.command<Outcome | null>(command, ...args);
    if (outcome?.status === "failed") throw new Error(outcome.text);
  }

  async choose(key: Choice, value: string): Promise<void> {
    await this.command("mini.set", { [key]: value });
    if (key === "mode") this.plan = value === "plan";
    if (key !== "mode" || value !== "plan") this.chosen[key] = value;
  }

  private async launch(): Promise<LanguageClient> {
    const { context } = this.owner;
    await this.stopping; // which lets go of the conversation
    const program = find(context) ?? (await install(context));
    const options = { cwd: storage(context), env: await environment(context.secrets) };
    const client = createClient(
      this.folder,
      { ...program, options },
      (document) => this.owner.owns(this, document),
      () => {
        if (client === this.client) this.crashed();
      },
    );
    client.onNotification("mini/event", (event: Event) => this.receive(event));
    client.onNotification("mini/update", (update: Update) => this.updateTranscript(update));
    client.onRequest("mini/ask", (question: Question) => this.ask(question));
    try {
      await client.start();
    } catch (error) {
      client.dispose().catch(note);
      throw new Problem(`${program.command} did not start (${reason(error)}).`, { ...OPEN_SETTINGS, ...SHOW_LOG });
    }
    return (this.client = client);
  }

  private async restore(): Promise<LanguageClient> {
    const client = await this.start();
    const { conversation, chosen, plan } = this;
    if (Object.keys(chosen).length) await execute(client, "mini.set", chosen);
    if (plan) await execute(client, "mini.set", { mode: "plan" });
    if (conversation) await execute(client, "mini.resume", conversation).catch(report);
    const state = await client.sendRequest<State>("mini/state", {});
    this.restored = client;
    this.receive({ ...state, type: "state" });
    this.changes.refresh();
    return client;
  }

  private gone(): void {
    this.client = this.starting = this.waking = this.state = undefined;
    this.question?.answer(null);
    this.owner.updated();
    this.changes.clear();
  }

  private crashed(): void {
    const interrupted = this.busy;
    this.gone();
    this.crashes = [...this.crashes.filter((time) => time > Date.now() - CRASH_PERIOD), Date.now()];
    if (this.crashes.length > CRASH_LIMIT) {
      tell("error", "mini's server keeps stopping.", { Restart: ["mini.restart"], ...SHOW_LOG });
      return;
    }
    const text = `The server stopped and was restarted.${interrupted ? " Send a message to go on with the task." : ""}`;
    const entry: Entry = { id: randomUUID(), kind: "notice", level: "warning", text };
    this.wake().then(() => this.updateTranscript({ type: "put", entry }), report);
  }

  private ask(question: Question): Promise<Answer | null> {
    return new Promise((resolve) => {
      this.question = {
        ...question,
        answer: (answer) => {
          this.question = undefined;
          resolve(answer);
          this.owner.updated();
        },
      };
      this.owner.updated();
      this.owner.asked(this);
    });
  }

  private receive(event: Event): void {
    switch (event.type) {
      case "state":
        this.state = event;
        if (this.client && this.client === this.restored) {
          this.conversation = event.conversation;
          if (this.plan !== undefined) this.plan = event.plan_chosen;
        }
        if (this.restartWhenIdle) this.reconfigure();
        return this.owner.updated();
      case "answered":
        if (this.question?.id === event.id) this.question.answer(null);
        return;
      case "changes":
        return this.changes.refresh();
      case "end":
        return this.owner.ended(this, event);
      case "reset": // the transcript has an update of its own for it
    }
  }

  private updateTranscript(update: Update): void {
    applyUpdate(this.entries, update);
    this.owner.transcriptUpdated(this, update);
  }
}

function execute<T>(client: LanguageClient, command: string, ...args: unknown[]): Promise<T> {
  return client.sendRequest("workspace/executeCommand", { command, arguments: args });
}
