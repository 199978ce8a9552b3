/** The conversation, drawn from its events. */

import type { Event, Outcome } from "../src/protocol";
import { Call } from "./call";
import { commandButton, el, icon } from "./dom";
import { forgetFiles } from "./files";
import { Markdown } from "./markdown";

interface Stream {
  type: "text" | "thinking";
  text: string;
  element: HTMLElement;
  markdown: Markdown;
}

export class Transcript {
  private readonly entries = el("div", { className: "entries", role: "log", ariaLive: "off" });
  readonly footer = el("div", { className: "footer" });
  readonly element = el("main", { tabIndex: 0, ariaLabel: "Conversation" }, this.entries, welcome(), this.footer);
  /** Whether the last task ended in an answer. A resumed conversation has no `end` events to say so. */
  answered = false;
  /** The text and thinking at the transcript's end, which may still grow or be discarded. */
  private streams: Stream[] = [];
  private readonly undrawn = new Set<Stream>();
  private readonly running = new Map<string, Call>();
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
    for (const part of [element, this.entries, this.footer]) follow.observe(part);
  }

  receive(events: Event[]): void {
    for (const event of events) this.apply(event);
    for (const { markdown, text } of this.undrawn) markdown.draw(text);
    this.undrawn.clear();
  }

  private apply(event: Event): void {
    switch (event.type) {
      case "reset":
        this.entries.replaceChildren();
        this.running.clear();
        this.streams = [];
        this.following = true;
        this.answered = false;
        return forgetFiles();
      case "prompt":
        this.following = true;
        this.answered = false;
        return this.add(el("div", { className: "entry prompt" }, event.text));
      case "text":
      case "thinking":
        return this.stream(event.type, event.text);
      case "discard":
        return this.streams.splice(0).forEach(({ element }) => element.remove());
      case "call": {
        const call = new Call(event);
        this.running.set(event.id, call);
        this.answered = false;
        return this.add(call.element);
      }
      case "output":
        return this.running.get(event.id)?.append(event.text);
      case "result":
        this.running.get(event.id)?.finish(event);
        this.running.delete(event.id);
        return;
      case "notice":
        return this.add(notice(event.level, event.text));
      case "end":
        return this.end(event);
      default:
    }
  }

  private add(element: HTMLElement): void {
    this.streams = [];
    this.entries.append(element);
  }

  private stream(type: Stream["type"], text: string): void {
    if (!text) return;
    this.answered = type === "text";
    let stream = this.streams.at(-1);
    if (stream?.type !== type) {
      const markdown = new Markdown();
      const element =
        type === "text"
          ? el("div", { className: "entry text" }, markdown.element)
          : el(
              "details",
              { className: "entry thinking" },
              el("summary", {}, icon("chevron-right"), "Thinking"),
              markdown.element,
            );
      stream = { type, text: "", element, markdown };
      this.streams.push(stream);
      this.entries.append(element);
    }
    stream.text += text;
    this.undrawn.add(stream);
  }

  private end({ status, text, code }: Outcome): void {
    for (const call of this.running.values()) call.abandon();
    this.running.clear();
    this.streams = [];
    this.answered = status === "done";
    if (this.answered) return;
    const level = status === "failed" ? "error" : status === "incomplete" ? "warning" : "info";
    const fix = code === "credentials" ? [commandButton("setKey", "primary", "Set API Key")] : [];
    this.add(notice(level, text || status, ...fix));
  }
}

function notice(level: string, text: string, ...buttons: Node[]): HTMLElement {
  return el("div", { className: `entry notice ${level}` }, icon(level), el("div", {}, el("div", {}, text), ...buttons));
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
