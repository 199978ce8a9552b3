// Bundles the extension and its panel into dist/. With --wheel, also builds the server's wheel there.
import { execFileSync, spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
const common = { bundle: true, minify: true, outdir: "dist", logLevel: "warning" };
await Promise.all([
  build({ ...common, entryPoints: ["src/extension.ts"], platform: "node", target: "node20", external: ["vscode"] }),
  build({ ...common, entryPoints: ["webview/panel.ts", "webview/panel.css"], loader: { ".ttf": "file" } }),
]);

if (process.argv.includes("--wheel")) {
  const python = process.platform === "win32" ? "python" : "python3";
  const [program, ...args] = spawnSync("uv", ["--version"]).error
    ? [python, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", "dist", ".."]
    : ["uv", "build", "--quiet", "--wheel", "--out-dir", "dist", ".."];
  execFileSync(program, args, { stdio: ["ignore", "inherit", "inherit"] });
}
