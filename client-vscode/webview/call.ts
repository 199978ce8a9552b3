/** A tool call: one line that opens to its diff or its output. */

import { type Event, LIVE_OUTPUT } from "../src/protocol";
import { code, diffLines } from "./code";
import { el, icon, iconButton, post } from "./dom";

type Result = Extract<Event, { type: "result" }>;

export class Call {
  readonly element: HTMLDetailsElement;
  private readonly summary: HTMLElement;
  private readonly title: HTMLElement;
  private readonly body = el("div", { className: "body" });
  private output = "";
  private result?: Result;

  constructor({ title, uri }: Extract<Event, { type: "call" }>) {
    this.title = el("span", { className: "title", title }, title);
    this.summary = el("summary", {}, icon("loading codicon-modifier-spin"), this.title);
    if (uri) {
      const open = iconButton("go-to-file", "Open the file", (event) => {
        event.preventDefault();
        post({ type: "open", file: uri, line: Number(/^@@ \S+ \+(\d+)/m.exec(this.result?.diff ?? "")?.[1] ?? 0) });
      });
      this.summary.append(open);
    }
    this.element = el("details", { className: "entry call", ontoggle: () => this.draw() }, this.summary, this.body);
  }

  append(text: string): void {
    this.output = (this.output + text).slice(-LIVE_OUTPUT);
    this.draw();
  }

  finish(result: Result): void {
    this.result = result;
    this.output = "";
    this.mark(result.ok ? "check" : "error", result.ok ? "done" : "failed");
    const kinds = diffLines(result.diff).map(([, kind]) => kind);
    for (const [kind, sign] of [
      ["removed", "−"],
      ["added", "+"],
    ] as const) {
      const count = kinds.filter((other) => other === kind).length;
      if (count) this.title.after(el("span", { className: `count ${kind}` }, `${sign}${count}`));
    }
    this.draw();
  }

  /** Its task ended without a result for it. */
  abandon(): void {
    this.mark("circle-slash", "stopped");
  }

  private mark(name: string, status: string): void {
    this.summary.firstChild?.replaceWith(
      Object.assign(icon(name), { ariaHidden: "false", role: "img", ariaLabel: status }),
    );
    this.element.classList.add(status);
  }

  /** A closed call has no body, which keeps a long transcript light. */
  private draw(): void {
    if (!this.element.open) return this.body.replaceChildren();
    const { result, body } = this;
    const following = body.scrollHeight - body.scrollTop - body.clientHeight < 20;
    const text = result ? result.text : this.output;
    body.replaceChildren(
      ...(result?.diff ? [code(result.diff, "diff")] : []),
      ...(text || !result?.diff ? [code(text || "No output.")] : []),
    );
    if (!result && following) body.scrollTop = body.scrollHeight;
  }
}
