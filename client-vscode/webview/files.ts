/** File references. A word that looks like a path becomes a link once the extension has found that file. */

import { el, post } from "./dom";

/** A path with an extension, and perhaps a line: `src/cart.py:12`. */
export const PATH_IN_TEXT = /((?<![\w./@-])[\w./@-]{1,200}\.[a-z]\w{0,9}(?::\d+(?:-\d+)?)?)/i;

const found = new Set<string>();
const candidates = new Map<string, (() => void)[]>();
let unasked = new Set<string>();

export function fileReference(target: string, ...children: (Node | string)[]): HTMLElement {
  const [, file = "", line] = /^(.*?)(?:(?::|#L)(\d+)[-:L\d]*)?$/s.exec(target) ?? [];
  const link = el("a", {}, ...children);
  const activate = () => {
    const open = () => post({ type: "open", file, line: line ? Number(line) : undefined });
    Object.assign(link, { className: "file", role: "link", tabIndex: 0, title: `Open ${target}`, onclick: open });
    link.onkeydown = ({ key }) => (key === "Enter" ? open() : undefined);
  };
  if (found.has(file)) activate();
  else {
    if (!candidates.get(file)?.push(activate)) candidates.set(file, [activate]);
    if (!unasked.size) setTimeout(ask, 50);
    unasked.add(file);
  }
  return link;
}

function ask(): void {
  post({ type: "find", paths: [...unasked] });
  unasked = new Set();
}

export function filesFound(paths: string[]): void {
  for (const path of paths) {
    found.add(path);
    for (const activate of candidates.get(path) ?? []) activate();
    candidates.delete(path);
  }
}

export function forgetFiles(): void {
  found.clear();
  candidates.clear();
}
