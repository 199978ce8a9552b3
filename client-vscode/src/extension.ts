/** Wires the extension. It draws and forwards; the server decides. */

import { commands, type ExtensionContext, workspace } from "vscode";
import { watchBuffers } from "./buffers";
import { generalCommands } from "./commands";
import { watchDiagnostics } from "./diagnostics";
import { showMarks } from "./marks";
import { log, report } from "./messages";
import { watchCursor } from "./move";
import { Panel } from "./panel";
import { reviewCommands, showChanges } from "./review";
import { Servers } from "./servers";
import { showStatus } from "./status";
import { taskCommands } from "./tasks";

let running: Servers | undefined;

export function activate(context: ExtensionContext): void {
  const servers = (running = new Servers(context));
  const panel = new Panel(servers);
  const handlers: Record<string, (...args: never[]) => unknown> = {
    ...taskCommands(servers, panel),
    ...reviewCommands(servers),
    ...generalCommands(servers, panel),
  };
  context.subscriptions.push(
    log,
    watchBuffers(),
    watchCursor(),
    watchDiagnostics(),
    showStatus(servers),
    showMarks(servers),
    showChanges(servers),
    ...Object.entries(handlers).map(([name, handler]) =>
      commands.registerCommand(`mini.${name}`, async (...args: never[]) => {
        try {
          await handler(...args);
        } catch (error) {
          report(error);
        }
      }),
    ),
    context.secrets.onDidChange(() => servers.all.forEach((server) => server.reconfigure())),
    workspace.onDidChangeConfiguration((event) => {
      if (!event.affectsConfiguration("mini")) return;
      const changed = (["model", "effort", "mode"] as const).filter((key) => event.affectsConfiguration(`mini.${key}`));
      servers.all.forEach((server) => server.reconfigure(changed));
    }),
  );
  servers.follow();
}

export async function deactivate(): Promise<void> {
  await Promise.all((running?.all ?? []).map((server) => server.stop()));
}
