/** The conversation: a row for each of the server's entries. */

import { applyUpdate, type Entries } from "../src/entries";
import type { Entry, Update } from "../src/protocol";
import { commandButton, el } from "./dom";
import { forgetFiles } from "./files";
import { createRow, type Row } from "./rows";

export class Transcript {
  private readonly list = el("div", { className: "entries", role: "log", ariaLive: "off" });
  readonly footer = el("div", { className: "footer" });
  readonly element = el("main", { tabIndex: 0, ariaLabel: "Conversation" }, this.list, welcome(), this.footer);
  /** Whether the last task ended in an answer. A resumed conversation has no `end` entries to say so. */
  answered = false;
  private readonly entries: Entries = new Map();
  private readonly rows = new Map<string, Row>();
  private following = true;

  constructor() {
    const { element } = this;
    let top = 0;
    element.onscroll = () => {
      const atEnd = element.scrollHeight - element.scrollTop - element.clientHeight < 30;
      // Growing content also moves the end away, so only a scroll upward stops the following.
      this.following = atEnd || (this.following && element.scrollTop >= top);
      top = element.scrollTop;
    };
    element.addEventListener("click", ({ target }) => {
      // An entry that is opened must stay under the pointer.
      if ((target as Element).closest(".entry:not(:last-child) > summary")) this.following = false;
    });
    const follow = new ResizeObserver(() => {
      if (this.following) element.scrollTop = element.scrollHeight;
    });
    for (const part of [element, this.list, this.footer]) follow.observe(part);
  }

  /** Draws each entry once, however many of the updates touch it. */
  receive(updates: Update[]): void {
    const changed = new Set<string>();
    for (const update of updates) {
      if (update.type === "clear") this.clear();
      if (update.type === "remove") this.removeRow(update.id);
      if (update.type === "append") changed.add(update.id);
      if (update.type === "put") {
        if (!this.entries.has(update.entry.id)) this.add(update.entry);
        changed.add(update.entry.id);
      }
      applyUpdate(this.entries, update);
    }
    for (const id of changed) {
      const entry = this.entries.get(id);
      if (entry) this.rows.get(id)?.update?.(entry);
    }
  }

  private add(entry: Entry): void {
    if (entry.kind === "prompt") this.following = true;
    if (entry.kind === "end") this.answered = entry.status === "done";
    else if (entry.kind !== "notice" && entry.kind !== "question") this.answered = entry.kind === "text";
    const row = createRow(entry);
    if (!row) return;
    this.rows.set(entry.id, row);
    this.list.append(row.element);
  }

  private removeRow(id: string): void {
    this.rows.get(id)?.element.remove();
    this.rows.delete(id);
  }

  private clear(): void {
    this.list.replaceChildren();
    this.rows.clear();
    this.following = true;
    this.answered = false;
    forgetFiles();
  }
}

function welcome(): HTMLElement {
  const tip = (key: string, text: string) => el("div", { className: "tip" }, el("kbd", {}, key), text);
  return el(
    "div",
    { className: "welcome" },
    el("h2", {}, "What shall we change?"),
    el("p", {}, "mini sees your unsaved text and edits through the editor, so undo works and you can keep typing."),
    el("div", {}, tip("@", "attach a file"), tip("/", "run a skill"), tip("↑", "earlier prompts")),
    commandButton("resume", "link", "Resume a conversation"),
  );
}
