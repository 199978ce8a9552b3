/** A tool call: one line that opens to its diff or its output. */

import type { CallEntry, Entry } from "../src/protocol";
import { code } from "./code";
import { el, icon, iconButton, post } from "./dom";

const END_ICONS = { done: "check", failed: "error", stopped: "circle-slash" };

export class CallRow {
  readonly element: HTMLDetailsElement;
  private readonly spinner = icon("loading codicon-modifier-spin");
  private readonly title: HTMLElement;
  private readonly body = el("div", { className: "body" });
  private hasEnded = false;

  constructor(private call: CallEntry) {
    const { title, uri } = call;
    this.title = el("span", { className: "title", title }, title);
    const summary = el("summary", {}, this.spinner, this.title);
    if (uri) {
      const open = iconButton("go-to-file", "Open the file", (event) => {
        event.preventDefault();
        const { line } = this.call;
        post({ type: "open", file: uri, line: line === null ? undefined : line + 1 });
      });
      summary.append(open);
    }
    this.element = el("details", { className: "entry call", ontoggle: () => this.drawBody() }, summary, this.body);
  }

  update(entry: Entry): void {
    if (entry.kind !== "call") return;
    this.call = entry;
    if (!this.hasEnded) this.drawEnd();
    this.drawBody();
  }

  private drawEnd(): void {
    const { status, added, removed } = this.call;
    if (status === "running") return;
    this.hasEnded = true;
    const mark = Object.assign(icon(END_ICONS[status]), { ariaHidden: "false", role: "img", ariaLabel: status });
    this.spinner.replaceWith(mark);
    this.element.classList.add(status);
    const counts = [];
    if (added) counts.push(el("span", { className: "count added" }, `+${added}`));
    if (removed) counts.push(el("span", { className: "count removed" }, `−${removed}`));
    this.title.after(...counts);
  }

  /** A closed call has no body, which keeps a long transcript light. */
  private drawBody(): void {
    const { body } = this;
    if (!this.element.open) return body.replaceChildren();
    const { status, text, diff } = this.call;
    const following = body.scrollHeight - body.scrollTop - body.clientHeight < 20;
    const parts = [];
    if (diff) parts.push(code(diff, "diff"));
    if (text) parts.push(code(text));
    if (!parts.length) parts.push(code("No output."));
    body.replaceChildren(...parts);
    if (status === "running" && following) body.scrollTop = body.scrollHeight;
  }
}
