/** What the extension tells the user outside its panel. */

import { commands, window } from "vscode";

export const log = window.createOutputChannel("mini", { log: true });

/** Buttons: each title with its command and arguments. */
export type Fixes = Record<string, [command: string, ...args: unknown[]]>;

export const SHOW_LOG: Fixes = { "Show Log": ["mini.log"] };
export const OPEN_SETTINGS: Fixes = { "Open Settings": ["workbench.action.openSettings", "@ext:mini-lsp.mini-lsp"] };

export class Problem extends Error {
  constructor(
    message: string,
    readonly fixes: Fixes,
  ) {
    super(message);
  }
}

/** VS Code turns `[label](command:…)` in a message into a link, and `$(name)` in a label into an icon. */
export function plain(text: string): string {
  return text.replace(/([\]$])\(/g, "$1\u200b(");
}

export function tell(level: "info" | "warning" | "error", text: string, fixes: Fixes = {}): void {
  const show = {
    info: window.showInformationMessage,
    warning: window.showWarningMessage,
    error: window.showErrorMessage,
  };
  void show[level](plain(text), ...Object.keys(fixes)).then((title) => {
    const fix = title && fixes[title];
    if (fix) void commands.executeCommand(...fix);
  });
}

export function reason(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function report(error: unknown): void {
  tell("error", reason(error), error instanceof Problem ? error.fixes : {});
}

/** For work that the user did not ask for, whose failure is not worth an interruption. */
export function note(error: unknown): void {
  log.warn(reason(error));
}
