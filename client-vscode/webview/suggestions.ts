/** Completion of `@file` and `/skill` in the input. */

import type { Suggestion } from "../src/protocol";
import { el, post } from "./dom";

export class Suggestions {
  readonly element = el("ul", { id: "suggestions", role: "listbox", hidden: true });
  private items: Suggestion[] = [];
  private selected = 0;

  constructor(private readonly input: HTMLTextAreaElement) {
    input.setAttribute("aria-controls", this.element.id);
    input.addEventListener("blur", () => this.show([]));
    input.addEventListener("input", () => {
      if (this.word) post({ type: "suggest", word: this.word });
      else this.show([]);
    });
  }

  receive(word: string, items: Suggestion[]): void {
    if (word === this.word) this.show(items);
  }

  /** Whether the key was for the list. */
  handle(key: string): boolean {
    const { items, selected } = this;
    if (!items.length) return false;
    if (key === "ArrowDown") this.select((selected + 1) % items.length);
    else if (key === "ArrowUp") this.select((selected + items.length - 1) % items.length);
    else if (key === "Enter" || key === "Tab") this.accept(selected);
    else if (key === "Escape") this.show([]);
    else return false;
    return true;
  }

  private get word(): string {
    return /(?<!\S)@\S*$|^\/\S*$/.exec(this.input.value.slice(0, this.input.selectionStart))?.[0] ?? "";
  }

  private show(items: Suggestion[]): void {
    this.items = items;
    this.element.hidden = !items.length;
    this.element.replaceChildren(
      ...items.map(({ text, detail = "" }, index) => {
        const onmousedown = (event: MouseEvent) => {
          event.preventDefault();
          this.accept(index);
        };
        return el("li", { id: `suggestion-${index}`, role: "option", onmousedown }, text, el("span", {}, detail));
      }),
    );
    this.select(0);
  }

  private select(index: number): void {
    this.selected = index;
    [...this.element.children].forEach((row, at) => (row.ariaSelected = String(at === index)));
    const row = this.element.children[index];
    row?.scrollIntoView({ block: "nearest" });
    this.input.setAttribute("aria-activedescendant", row?.id ?? "");
  }

  private accept(index: number): void {
    const end = this.input.selectionStart;
    this.input.setRangeText(`${this.items[index]?.text ?? ""} `, end - this.word.length, end, "end");
    this.input.dispatchEvent(new Event("input"));
  }
}
