/** The commands that start a task. */

import { Uri, window } from "vscode";
import { note, plain, tell } from "./messages";
import { place } from "./navigate";
import type { Panel } from "./panel";
import type { Skill } from "./protocol";
import type { Server } from "./server";
import type { Servers } from "./servers";

interface Request {
  prompt?: string;
  uri?: string;
  name?: string;
  mode?: string;
}

/** A menu passes a file; a key binding or another extension may pass a prompt or a request. */
type Argument = Uri | string | Request | undefined;

export function taskCommands(servers: Servers, panel: Panel) {
  /** Takes the file and selection now, and has the server connect while the user types. */
  const prepare = (argument: Argument): [Server, Request] => {
    const editor = window.activeTextEditor;
    const active = editor?.document.uri.scheme === "file" ? place(editor.document.uri, editor.selection) : undefined;
    const given =
      argument instanceof Uri
        ? { uri: argument.toString() }
        : typeof argument === "string"
          ? { prompt: argument }
          : argument;
    const request = given?.uri && given.uri !== active?.uri ? given : { ...active, ...given };
    const server = servers.use(request.uri ? Uri.parse(request.uri) : undefined);
    server.request("mini/warm").catch(note);
    return [server, request];
  };

  const send = async (server: Server, command: string, request: Request) => {
    servers.select(server);
    await Promise.all([panel.reveal(false), server.begin(command, { ...request, wait: false })]);
  };

  const task =
    (
      command: string,
      title: string,
      hint: string,
      shape = (request: Request & { prompt: string }): Request => request,
    ) =>
    async (argument: Argument) => {
      const [server, request] = prepare(argument);
      const prompt = request.prompt ?? (await window.showInputBox({ title, prompt: hint, ignoreFocusOut: true }));
      if (!prompt?.trim()) return;
      panel.remember(prompt).catch(note);
      await send(server, command, shape({ ...request, prompt }));
    };

  return {
    run: task("mini.run", "mini: Run a Task", "What should mini do?"),
    chat: task("mini.chat", "mini: Chat", "This conversation has no tools."),
    ask: task("mini.run", "mini: Ask About the Code", "Only reads, unless a task runs.", (request) => ({
      ...request,
      mode: "plan",
    })),
    edit: task("mini.run", "mini: Edit the Selection", "How should it change?", (request) => ({
      ...request,
      prompt: `Edit the selection: ${request.prompt}`,
    })),

    async skill(argument: Argument) {
      const [server, request] = prepare(argument);
      if (request.name) return send(server, "mini.skill", request);
      const skills = await server.request<Skill[]>("mini/skills");
      if (!skills.length) return tell("info", `mini found no skills for ${server.folder.name}.`);
      const items = skills.map(({ name, description }) => ({ name, label: plain(name), detail: plain(description) }));
      const skill = await window.showQuickPick(items, { title: "mini: Run a Skill", matchOnDetail: true });
      if (!skill) return;
      const prompt = await window.showInputBox({ title: `mini: ${skill.label}`, prompt: "Its arguments, if any." });
      if (prompt !== undefined) await send(server, "mini.skill", { ...request, name: skill.name, prompt });
    },

    accept: () => send(servers.use(), "mini.accept", {}),

    /** The server's own code actions and lenses, which client.ts sends here with their folder. */
    async forward(root: string, command: string, ...args: unknown[]) {
      const server = servers.at(root);
      servers.select(server);
      await Promise.all([panel.reveal(false), server.begin(command, ...args)]);
    },
  };
}
