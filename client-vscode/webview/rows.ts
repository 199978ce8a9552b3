/** Each kind of entry as an element. A row is updated in place, so it keeps what the user opened, selected or scrolled. */

import type { EndEntry, Entry } from "../src/protocol";
import { CallRow } from "./call";
import { commandButton, el, icon } from "./dom";
import { Markdown } from "./markdown";

export interface Row {
  readonly element: HTMLElement;
  /** Absent where the entry never changes. */
  update?(entry: Entry): void;
}

/** Undefined for an entry that shows nothing here: the open question stands below the transcript. */
export function createRow(entry: Entry): Row | undefined {
  switch (entry.kind) {
    case "prompt":
      return { element: el("div", { className: "entry prompt" }, entry.text) };
    case "text":
      return markdownRow(el("div", { className: "entry text" }));
    case "thinking": {
      const summary = el("summary", {}, icon("chevron-right"), "Thinking");
      return markdownRow(el("details", { className: "entry thinking" }, summary));
    }
    case "call":
      return new CallRow(entry);
    case "notice":
      return noticeRow(entry.level, entry.text);
    case "end":
      return entry.status === "done" ? undefined : endRow(entry);
    case "question":
      return undefined;
  }
}

function markdownRow(element: HTMLElement): Row {
  const markdown = new Markdown();
  element.append(markdown.element);
  return { element, update: ({ text }) => markdown.draw(text) };
}

function endRow({ status, text, code }: EndEntry): Row {
  const levels: Record<string, string> = { failed: "error", incomplete: "warning" };
  const buttons = code === "credentials" ? [commandButton("setKey", "primary", "Set API Key")] : [];
  return noticeRow(levels[status] ?? "info", text || status, buttons);
}

function noticeRow(level: string, text: string, buttons: Node[] = []): Row {
  const message = el("div", {}, el("div", {}, text), ...buttons);
  return { element: el("div", { className: `entry notice ${level}` }, icon(level), message) };
}
