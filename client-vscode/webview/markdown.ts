/** Markdown, from markdown-it's tokens straight to elements. Raw HTML stays text, and images are never loaded. */

import MarkdownIt from "markdown-it";
import { code } from "./code";
import { el, iconButton, post } from "./dom";
import { fileReference, PATH_IN_TEXT } from "./files";

const parser = new MarkdownIt({ html: false, linkify: true });
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false }); // `main.py` is a file, not a site in Paraguay

type Token = ReturnType<typeof parser.parse>[number];

/** Text that grows. Only the blocks that changed are drawn again, which also keeps the reader's selection. */
export class Markdown {
  readonly element = el("div", { className: "markdown" });
  private sources: string[] = [];

  draw(text: string): void {
    const lines = text.split(/\r\n?|\n/);
    const blocks: Token[][] = [];
    for (const token of parser.parse(text, {})) {
      if (token.level === 0 && token.nesting >= 0) blocks.push([]);
      blocks.at(-1)?.push(token);
    }
    const sources = blocks.map(([first]) => lines.slice(...(first?.map ?? [])).join("\n"));
    let same = 0;
    while (same < sources.length && sources[same] === this.sources[same]) same++;
    while (this.element.childNodes.length > same) this.element.lastChild?.remove();
    for (const block of blocks.slice(same)) build(block, this.element);
    this.sources = sources;
  }
}

function build(tokens: Token[], root: HTMLElement): void {
  const parents = [root];
  for (const token of tokens) {
    const parent = parents.at(-1) ?? root;
    if (token.hidden) continue;
    if (token.nesting > 0) parents.push(parent.appendChild(container(token)));
    else if (token.nesting < 0) parents.pop();
    else if (token.type === "inline") build(token.children ?? [], parent);
    else for (const node of leaf(token, parent.closest("a") !== null)) parent.append(node);
  }
}

function container(token: Token): HTMLElement {
  if (token.type === "link_open") return link(String(token.attrGet("href")));
  if (token.type === "ordered_list_open") return el("ol", { start: Number(token.attrGet("start") ?? 1) });
  return document.createElement(token.tag);
}

/** Only a web address is ever an `href`. Any other target, such as `command:`, is at most a file's name. */
function link(target: string): HTMLElement {
  if (/^https?:\/\//i.test(target)) return el("a", { href: target, title: target });
  return fileReference(parser.normalizeLinkText(target));
}

function leaf({ type, content, info }: Token, inLink: boolean): (Node | string)[] {
  switch (type) {
    case "fence":
    case "code_block": {
      const text = content.replace(/\n$/, "");
      const copy = iconButton("copy", "Copy", () => post({ type: "copy", text }));
      return [el("div", { className: "block" }, code(text, info.trim().split(/\s/)[0]), copy)];
    }
    case "code_inline": {
      const element = el("code", {}, content);
      return [
        !inLink && /^[^\n]{1,300}$/.test(content) && /[./]/.test(content) ? fileReference(content, element) : element,
      ];
    }
    case "image":
      return [`[image${content && ": "}${content}]`];
    case "softbreak":
    case "hardbreak":
      return [el("br")];
    case "hr":
      return [el("hr")];
    default:
      return inLink
        ? [content]
        : content.split(PATH_IN_TEXT).map((part, at) => (at % 2 ? fileReference(part, part) : part));
  }
}
