/** Highlighted code and diffs. */

import { common, createLowlight } from "lowlight";
import { el } from "./dom";

type Tree = ReturnType<typeof lowlight.highlight>["children"][number];

const lowlight = createLowlight(common);
const HIGHLIGHT_LIMIT = 20_000;

export function code(text: string, language = ""): HTMLElement {
  if (language === "diff") return diff(text);
  const known = text.length <= HIGHLIGHT_LIMIT && lowlight.registered(language);
  return el("pre", {}, ...(known ? lowlight.highlight(language, text).children.map(draw) : [text]));
}

function draw(node: Tree): Node | string {
  if (node.type !== "element") return node.type === "text" ? node.value : "";
  return el("span", { className: (node.properties.className as string[]).join(" ") }, ...node.children.map(draw));
}

function diff(text: string): HTMLElement {
  const pre = el("pre", { className: "diff" });
  for (const [line, kind] of diffLines(text)) pre.append(el("span", { className: kind }, `${line}\n`));
  return pre;
}

export function diffLines(text: string): [line: string, kind: string][] {
  const lines = text.replace(/\n$/, "").split("\n");
  // A removed line can begin with `--` too, so a file's header is known by what follows it.
  const isHeader = (at: number) =>
    lines[at]?.startsWith("--- ") && lines[at + 1]?.startsWith("+++ ") && lines[at + 2]?.startsWith("@@");
  const kinds: Record<string, string> = { "+": "added", "-": "removed", "@": "range" };
  return lines.map((line, at) => [line, isHeader(at) || isHeader(at - 1) ? "header" : (kinds[line.charAt(0)] ?? "")]);
}
