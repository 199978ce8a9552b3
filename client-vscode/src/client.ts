/** The language client for one folder, with the extensions that need no interface. */

import type { CodeAction, Command, TextDocument, WorkspaceFolder } from "vscode";
import * as lsp from "vscode-languageclient/node";
import { reload, save } from "./buffers";
import { diagnose } from "./diagnostics";
import { applyEdit } from "./edits";
import { log, reason, tell } from "./messages";
import { navigate } from "./navigate";
import { initializationOptions } from "./settings";

const EXTENSIONS = {
  transcript: true,
  ask: true,
  attach: true,
  confirm: true,
  save: true,
  reload: true,
  diagnostics: true,
  navigate: true,
};

class Client extends lsp.LanguageClient {
  /** Each folder's client would register the same command names, and the second would fail. */
  override registerFeature(feature: Parameters<lsp.LanguageClient["registerFeature"]>[0]): void {
    if ("registrationType" in feature && feature.registrationType.method === lsp.ExecuteCommandRequest.method) return;
    super.registerFeature(feature);
  }

  protected override fillInitializeParams(params: lsp.InitializeParams): void {
    super.fillInitializeParams(params);
    params.capabilities.experimental = { mini: EXTENSIONS };
    // The status bar has the state already, and VS Code would make links of the model's words in a progress report.
    delete params.capabilities.window?.workDoneProgress;
  }

  /** To the log only: `Server` says what went wrong once, with a button. */
  override error(message: string, data?: unknown): void {
    super.error(message, data, false);
  }
}

export function createClient(
  folder: WorkspaceFolder,
  executable: lsp.Executable,
  owns: (document: TextDocument) => boolean,
  closed: () => void,
): lsp.LanguageClient {
  const routed = ({ title, command, arguments: args = [] }: Command): Command => ({
    title,
    command: "mini.forward",
    arguments: [folder.uri.fsPath, command, ...(args as unknown[])],
  });
  const routeAction = (action: Command | CodeAction) => {
    if (typeof action.command === "string") return routed(action as Command);
    return Object.assign(action, { command: action.command && routed(action.command) });
  };
  const client = new Client("mini", "mini", executable, {
    workspaceFolder: folder,
    // A tool may read a file outside ROOT, and must see its unsaved text too. Only actions and lenses are by folder.
    documentSelector: [{ scheme: "file" }],
    initializationOptions: initializationOptions(),
    outputChannel: log,
    revealOutputChannelOn: lsp.RevealOutputChannelOn.Never,
    initializationFailedHandler: () => false,
    errorHandler: {
      error: () => ({ action: lsp.ErrorAction.Continue, handled: true }),
      closed() {
        setImmediate(closed);
        return { action: lsp.CloseAction.DoNotRestart, handled: true };
      },
    },
    middleware: {
      workspace: { handleApplyEdit: applyEdit },
      async provideCodeActions(document, range, context, token, next) {
        return owns(document) ? (await next(document, range, context, token))?.map(routeAction) : [];
      },
      async provideCodeLenses(document, token, next) {
        const lenses = owns(document) ? await next(document, token) : [];
        return lenses?.map((lens) => Object.assign(lens, { command: lens.command && routed(lens.command) }));
      },
    },
  });
  client.onNotification(lsp.ShowMessageNotification.type, ({ type, message }) => {
    tell(type === lsp.MessageType.Error ? "error" : type === lsp.MessageType.Warning ? "warning" : "info", message);
  });
  client.onRequest("mini/save", save);
  client.onRequest("mini/reload", reload);
  client.onRequest("mini/navigate", (params: Parameters<typeof navigate>[0]) =>
    navigate(params).catch((error: unknown) => new lsp.ResponseError(lsp.LSPErrorCodes.RequestFailed, reason(error))),
  );
  client.onRequest("mini/diagnostics", async (params: Parameters<typeof diagnose>[0]) =>
    (await diagnose(params)).map((report) => ({
      ...report,
      diagnostics: report.diagnostics.map((one) => client.code2ProtocolConverter.asDiagnostic(one)),
    })),
  );
  return client;
}
