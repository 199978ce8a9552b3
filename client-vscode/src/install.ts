/** Finds the server: by setting, on PATH, or installed from the packed wheel into the extension's storage. */

import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import * as fs from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import { type ExtensionContext, ProgressLocation, Uri, window, workspace } from "vscode";
import { log, note, OPEN_SETTINGS, Problem, reason, SHOW_LOG } from "./messages";
import { contains } from "./paths";
import { configuredPath } from "./settings";

export interface Program {
  command: string;
  args: string[];
}

const WINDOWS = process.platform === "win32";
const PYTHONS = ["python3", "python", "py", "python3.15"];
const TRY_AGAIN = { "Try Again": ["mini.restart"] as [string] };

let installing: Promise<Program> | undefined;

/** Where the server and its installers run: Python imports from the current folder, and uv reads settings there. */
export function storage(context: ExtensionContext): string {
  fs.mkdirSync(context.globalStorageUri.fsPath, { recursive: true });
  return context.globalStorageUri.fsPath;
}

export function find(context: ExtensionContext): Program | undefined {
  const configured = configuredPath();
  const command = which(configured.replace(/^~(?=[/\\])/, homedir()) || "mini-lsp");
  if (command) return { command, args: ["serve"] };
  if (configured)
    throw new Problem(`The setting mini.path names ${configured}, which is no executable.`, OPEN_SETTINGS);
  const { home } = packed(context);
  return fs.existsSync(home) ? serverIn(home) : undefined;
}

export function install(context: ExtensionContext): Promise<Program> {
  installing ??= installOnce(context).finally(() => (installing = undefined));
  return installing;
}

async function installOnce(context: ExtensionContext): Promise<Program> {
  const { wheel, home } = packed(context);
  const cwd = storage(context);
  const uv = which("uv") ?? which(join(homedir(), ".local", "bin", "uv"));
  const creator = uv ?? (await findPython(cwd));
  // Built aside and renamed, so that neither an interruption nor a second window leaves half an installation.
  const draft = fs.mkdtempSync(join(cwd, "draft-"));
  const python = pythonIn(draft);
  const options = { location: ProgressLocation.Notification, title: "Installing mini", cancellable: true };
  try {
    await window.withProgress(options, async (progress, token) => {
      const abort = new AbortController();
      token.onCancellationRequested(() => abort.abort());
      progress.report({ message: "creating a Python environment" });
      await run(creator, uv ? ["venv", "--python", ">=3.15", draft] : ["-I", "-m", "venv", draft], cwd, abort.signal);
      progress.report({ message: "fetching its packages", increment: 25 });
      if (uv) await run(uv, ["pip", "install", "--compile-bytecode", "--python", python, wheel], cwd, abort.signal);
      else await run(python, ["-I", "-m", "pip", "install", wheel], cwd, abort.signal);
    });
    if (!fs.existsSync(home)) fs.renameSync(draft, home);
  } catch (error) {
    throw new Problem(`mini was not installed: ${reason(error)}`, { ...TRY_AGAIN, ...SHOW_LOG });
  } finally {
    await fs.promises.rm(draft, { recursive: true, force: true });
  }
  prune(cwd).catch(note);
  return serverIn(home);
}

/** The version before this one stays, since a window that has not been reloaded still runs it. */
async function prune(folder: string): Promise<void> {
  const homes = fs.readdirSync(folder).flatMap((name) => (name.startsWith("server-") ? [join(folder, name)] : []));
  homes.sort((a, b) => fs.statSync(b).mtimeMs - fs.statSync(a).mtimeMs);
  for (const home of homes.slice(2)) await fs.promises.rm(home, { recursive: true });
}

function packed(context: ExtensionContext): { wheel: string; home: string } {
  const dist = context.asAbsolutePath("dist");
  const name = fs.readdirSync(dist).find((name) => name.endsWith(".whl"));
  if (!name) throw new Problem("mini-lsp is not on PATH, and this build has no wheel. Set mini.path.", OPEN_SETTINGS);
  const wheel = join(dist, name);
  const digest = createHash("sha256").update(fs.readFileSync(wheel)).digest("hex");
  return { wheel, home: join(storage(context), `server-${digest.slice(0, 12)}`) };
}

function pythonIn(home: string): string {
  return WINDOWS ? join(home, "Scripts", "python.exe") : join(home, "bin", "python");
}

function serverIn(home: string): Program {
  return { command: pythonIn(home), args: ["-I", "-m", "mini_lsp", "serve"] };
}

async function findPython(cwd: string): Promise<string> {
  for (const python of PYTHONS.flatMap((name) => which(name) ?? [])) {
    try {
      await run(python, ["-I", "-c", "import sys, ensurepip; assert sys.version_info >= (3, 15), sys.version"], cwd);
      return python;
    } catch (error) {
      note(error);
    }
  }
  throw new Problem("mini needs uv, or Python 3.15 or later with venv, and found neither.", {
    "Get uv": ["vscode.open", Uri.parse("https://docs.astral.sh/uv/getting-started/installation/")],
    ...TRY_AGAIN,
  });
}

function which(name: string): string | undefined {
  const untrusted = workspace.isTrusted ? [] : (workspace.workspaceFolders ?? []);
  const folders = (process.env.PATH ?? "")
    .split(delimiter)
    .filter((folder) => isAbsolute(folder) && !untrusted.some(({ uri }) => contains(uri.fsPath, folder)));
  const paths = isAbsolute(name) ? [name] : folders.map((folder) => join(folder, name));
  return paths.map((path) => (WINDOWS ? path.replace(/(\.exe)?$/i, ".exe") : path)).find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    fs.accessSync(path, fs.constants.X_OK);
    return fs.statSync(path).isFile();
  } catch {
    return false;
  }
}

async function run(command: string, args: string[], cwd: string, signal?: AbortSignal): Promise<void> {
  log.info([command, ...args].join(" "));
  const child = spawn(command, args, { cwd, signal, stdio: ["ignore", "pipe", "pipe"] });
  let output = "";
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding("utf8").on("data", (text: string) => (output += text));
  const [code] = (await once(child, "close")) as [number | null];
  log.info(output);
  if (code !== 0) throw new Error(output.trim().split("\n").at(-1) || `${command} failed.`);
}
