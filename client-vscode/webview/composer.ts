/** The input, with its history and the buttons under it. */

import type { PanelCommand, View } from "../src/protocol";
import { commandButton, el, host, icon, iconButton, post } from "./dom";
import { Suggestions } from "./suggestions";

export class Composer {
  private readonly input = el("textarea", {
    rows: 1,
    ariaLabel: "Message to mini",
    value: host.getState()?.draft ?? "",
  });
  readonly suggestions = new Suggestions(this.input);
  private readonly place = el("button", { className: "chip place", onclick: () => this.attach(!this.withPlace) });
  private readonly chips = {
    folder: chip("folder", "Pick the folder"),
    mode: chip("mode", "Pick the mode"),
    model: chip("model", "Pick the model"),
    effort: chip("effort", "Pick the effort"),
  };
  private readonly stop = iconButton("stop-circle", "Stop (Escape)", () => post({ type: "command", name: "cancel" }));
  private readonly send = iconButton("arrow-up", "Send (Enter)", () => this.submit());
  readonly element = el(
    "div",
    { className: "composer" },
    this.suggestions.element,
    this.input,
    el(
      "div",
      { className: "bar" },
      el("div", { className: "chips" }, ...Object.values(this.chips), this.place),
      this.stop,
      this.send,
    ),
  );
  private view: View = {};
  private withPlace = true;
  private history: string[] = [];
  /** How far back in the history the input is, and what it held before. */
  private recalled = 0;
  private draft = "";

  constructor() {
    this.input.onfocus = () => post({ type: "warm" });
    this.input.oninput = () => this.changed();
    this.input.onkeydown = (event) => {
      if (event.isComposing || event.shiftKey || event.altKey || !this.handle(event.key)) return;
      event.preventDefault();
      event.stopPropagation();
    };
    this.show({});
    this.changed();
  }

  show(view: View): void {
    const { state, folder } = view;
    const busy = state !== undefined && state.state !== "idle";
    const labels = { folder, mode: state?.mode, model: state?.model.replace(/^claude-/, ""), effort: state?.effort };
    for (const [name, button] of Object.entries(this.chips)) {
      button.textContent = labels[name as keyof typeof labels] ?? "";
      button.hidden = !button.textContent;
    }
    this.view = view;
    this.stop.hidden = !busy;
    this.input.placeholder = busy ? "Steer the task" : "Describe a task, or ask a question";
    this.attach(this.withPlace);
  }

  setHistory(prompts: string[]): void {
    this.history = prompts;
    this.recalled = 0;
  }

  /** Gives back a message that did not reach the server. */
  restore(text: string): void {
    this.set([text, this.input.value].filter(Boolean).join("\n"));
  }

  focus(): void {
    this.input.focus();
  }

  private attach(withPlace: boolean): void {
    this.withPlace = withPlace;
    this.place.hidden = !this.view.place;
    this.place.ariaPressed = String(withPlace);
    this.place.title = withPlace ? "mini is told of this file and selection" : "mini is not told of this file";
    this.place.replaceChildren(icon(withPlace ? "eye" : "eye-closed"), el("span", {}, this.view.place ?? ""));
  }

  private handle(key: string): boolean {
    if (this.suggestions.handle(key)) return true;
    const { value, selectionStart, selectionEnd } = this.input;
    const untouched = this.recalled > 0 && value === this.history.at(-this.recalled);
    if (key === "Enter") this.submit();
    else if (key === "Escape" && !this.stop.hidden) this.stop.click();
    else if (key === "ArrowUp" && (untouched || selectionEnd === 0)) this.recall(this.recalled + 1);
    else if (key === "ArrowDown" && untouched && selectionStart === value.length) this.recall(this.recalled - 1);
    else return false;
    return true;
  }

  private recall(steps: number): void {
    if (steps > this.history.length) return;
    if (!this.recalled) this.draft = this.input.value;
    this.recalled = steps;
    this.set(steps ? (this.history.at(-steps) ?? "") : this.draft);
  }

  private submit(): void {
    const text = this.input.value.trim();
    if (!text) return;
    post({ type: "send", text, withPlace: this.withPlace });
    this.recalled = 0;
    this.set("");
    this.focus();
  }

  private set(text: string): void {
    this.input.value = text;
    this.changed();
  }

  private changed(): void {
    this.send.disabled = !this.input.value.trim();
    host.setState({ draft: this.input.value });
  }
}

function chip(name: PanelCommand, title: string): HTMLButtonElement {
  return Object.assign(commandButton(name, "chip"), { title });
}
