/** The commands for conversations, choices and the server itself. */

import * as vscode from "vscode";
import { log, plain } from "./messages";
import type { Panel } from "./panel";
import type { Choice, Outcome, State } from "./protocol";
import type { Server } from "./server";
import type { Servers } from "./servers";
import { KEY } from "./settings";

const { window, workspace } = vscode;

const MODES: Record<string, string> = {
  plan: "Only reads",
  ask: "Asks before edits and commands",
  edit: "Edits at once; asks before commands that do more than read",
  auto: "Also runs sandboxed commands without asking",
};

export function generalCommands(servers: Servers, panel: Panel) {
  const { secrets, subscriptions } = servers.context;
  const relay = (command: string) => () => servers.use().command(command);

  let context = "";
  const contextUri = vscode.Uri.parse("mini-context:/context.md");
  const contextChanged = new vscode.EventEmitter<vscode.Uri>();
  subscriptions.push(
    workspace.registerTextDocumentContentProvider(contextUri.scheme, {
      onDidChange: contextChanged.event,
      provideTextDocumentContent: () => context,
    }),
  );

  return {
    cancel: relay("mini.cancel"),
    approve: relay("mini.approve"),
    deny: relay("mini.deny"),
    new: relay("mini.new"),
    model: () => choose(servers.use(), "model"),
    effort: () => choose(servers.use(), "effort"),
    mode: () => choose(servers.use(), "mode"),
    restart: () => servers.use().restart(),
    log: () => log.show(),
    clearKey: () => secrets.delete(KEY),

    async open(root?: vscode.Uri) {
      if (root) servers.select(servers.at(root.fsPath));
      await panel.reveal(true);
      await servers.current?.wake();
    },

    async folder() {
      const folders = workspace.workspaceFolders ?? servers.all.map(({ folder }) => folder);
      const items = folders.map(({ name, uri }) => ({ label: plain(name), root: uri.fsPath }));
      const picked = await window.showQuickPick(items, { title: "mini: Pick the Folder" });
      if (!picked) return;
      servers.select(servers.at(picked.root));
      await servers.use().wake();
    },

    async compact() {
      await Promise.all([servers.use().command<Outcome>("mini.compact"), panel.reveal(false)]);
    },

    async context() {
      context = (await servers.use().command<{ text: string }>("mini.context")).text;
      contextChanged.fire(contextUri);
      await window.showTextDocument(contextUri);
    },

    async resume() {
      const server = servers.use();
      const picked = await pickConversation(server, "mini: Resume a Conversation");
      if (picked) await Promise.all([server.command("mini.resume", picked.id), panel.reveal(true)]);
    },

    async forget() {
      const server = servers.use();
      const picked = await pickConversation(server, "mini: Delete a Conversation");
      if (!picked) return;
      const options = { modal: true, detail: picked.label };
      if (await window.showWarningMessage("Delete this conversation for good?", options, "Delete")) {
        await server.command("mini.forget", picked.id);
      }
    },

    async setKey() {
      const prompt = "VS Code keeps it in its secret storage.";
      const key = await window.showInputBox({
        title: "Anthropic API Key",
        prompt,
        password: true,
        ignoreFocusOut: true,
      });
      if (key?.trim()) await secrets.store(KEY, key.trim());
    },
  };
}

async function choose(server: Server, key: Choice): Promise<void> {
  const state = await server.request<State & { choices: Record<Choice, string[]> }>("mini/state");
  const items: (vscode.QuickPickItem & { value?: string })[] = state.choices[key].map((value) => ({
    value,
    label: plain(value),
    description: value === state[key] ? "current" : undefined,
    detail: key === "mode" ? MODES[value] : undefined,
  }));
  if (key === "model") items.push({ label: "Another model…", alwaysShow: true });
  const picked = await window.showQuickPick(items, { title: `mini: Pick the ${key}` });
  const value = picked && (picked.value ?? (await window.showInputBox({ prompt: "The model's id." })));
  if (value) await server.choose(key, value);
}

async function pickConversation(server: Server, title: string) {
  const all = await server.request<{ id: string; title: string; updated: string }[]>("mini/conversations");
  if (!all.length) throw new Error(`mini has no conversations in ${server.folder.name} yet.`);
  const items = all.map(({ id, title, updated }) => ({
    id,
    label: plain(title),
    description: new Date(updated).toLocaleString(vscode.env.language, { dateStyle: "medium", timeStyle: "short" }),
  }));
  return window.showQuickPick(items, { title });
}
