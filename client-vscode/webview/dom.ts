/** All of the panel is built from elements and text nodes. Its policy forbids turning a string into HTML. */

import type { FromPanel, PanelCommand } from "../src/protocol";

export const host = acquireVsCodeApi<{ draft: string }>();

export function post(message: FromPanel): void {
  host.postMessage(message);
}

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function icon(name: string): HTMLElement {
  return el("i", { className: `codicon codicon-${name}`, ariaHidden: "true" });
}

export function iconButton(name: string, title: string, onclick: (event: MouseEvent) => void): HTMLButtonElement {
  return el("button", { className: "icon", title, ariaLabel: title, onclick }, icon(name));
}

export function commandButton(
  name: PanelCommand,
  className: string,
  ...children: (Node | string)[]
): HTMLButtonElement {
  return el("button", { className, onclick: () => post({ type: "command", name }) }, ...children);
}
