/** Highlighted code and diffs. */

import { common, createLowlight } from "lowlight";
import { el } from "./dom";

type Tree = ReturnType<typeof lowlight.highlight>["children"][number];

const lowlight = createLowlight(common);
const HIGHLIGHT_LIMIT = 20_000;
const DIFF_CLASSES: Record<string, string> = { "+": "added", "-": "removed", "@": "range" };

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
  const lines = text.replace(/\n$/, "").split("\n");
  // A removed line can begin with `--` too, so a file's header is known by what follows it.
  const startsHeader = (at: number) =>
    lines[at]?.startsWith("--- ") && lines[at + 1]?.startsWith("+++ ") && lines[at + 2]?.startsWith("@@");
  const pre = el("pre", { className: "diff" });
  for (const [at, line] of lines.entries()) {
    const isHeader = startsHeader(at) || startsHeader(at - 1);
    const className = isHeader ? "header" : (DIFF_CLASSES[line.charAt(0)] ?? "");
    pre.append(el("span", { className }, `${line}\n`));
  }
  return pre;
}
