/** The user's settings and key, as the server gets them. */

import { type SecretStorage, workspace } from "vscode";

export const KEY = "ANTHROPIC_API_KEY";

/**
 * The server takes these as the user's own word, so a workspace's values never count. A setting's scope does not
 * ensure that: `get` merges in undeclared keys, such as `mini.settings.mode`, from a folder's settings.json.
 */
function own(key: string): unknown {
  return workspace.getConfiguration("mini").inspect(key)?.globalValue;
}

export function configuredPath(): string {
  const path = own("path");
  return typeof path === "string" ? path : "";
}

export function initializationOptions(): object {
  const named = ["model", "effort", "mode"].filter(own).map((key) => [key, own(key)] as const);
  return { ...(own("settings") as object | undefined), ...Object.fromEntries(named) };
}

export async function environment(secrets: SecretStorage): Promise<NodeJS.ProcessEnv> {
  // The extension host's own variables would reach the project's commands, and turn any Electron into Node.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(ELECTRON|VSCODE)_/.test(name)));
  const key = await secrets.get(KEY);
  return key ? { ...env, [KEY]: key } : env;
}
