/** The open question, with its buttons. It never takes the focus, so a key meant for something else cannot answer it. */

import type { Question } from "../src/protocol";
import { code } from "./code";
import { el, post } from "./dom";

export function drawQuestion({ id, title, detail, format, options }: Question): HTMLElement {
  const reason = el("input", { placeholder: "Or say what to do instead", ariaLabel: "Refuse, with a reason" });
  const buttons = options.map((option, index) => {
    const onclick = ({ detail: clicks }: MouseEvent) => {
      if (clicks > 1) return; // the second half of a double click would land on the next question
      const refusal = index === options.length - 1 && reason.value.trim();
      post({ type: "answer", id, answer: { option: option.id, ...(refusal && { reason: refusal }) } });
    };
    return el("button", { className: index ? "secondary" : "primary", onclick }, visible(option.label));
  });
  reason.onkeydown = ({ key, isComposing }) => {
    if (key === "Enter" && !isComposing && reason.value.trim()) buttons.at(-1)?.click();
  };
  return el(
    "section",
    { className: "question", role: "group", ariaLabel: "Question" },
    el("div", { className: "title", role: "alert" }, visible(title)),
    ...(detail ? [el("div", { className: "detail", tabIndex: 0 }, code(visible(detail), format))] : []),
    el("div", { className: "buttons" }, ...buttons),
    reason,
  );
}

/** Control and direction characters could make a command read as another. */
function visible(text: string): string {
  return text.replace(
    /(?![\n\t]|\r\n)[\p{Cc}\p{Cf}]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16) ?? ""}}`,
  );
}
