/** The panel's page: the transcript, the open question and the input. */

import type { ToPanel, View } from "../src/protocol";
import { Composer } from "./composer";
import { commandButton, el, icon, post } from "./dom";
import { filesFound } from "./files";
import { drawQuestion } from "./question";
import { Transcript } from "./transcript";

const transcript = new Transcript();
const composer = new Composer();
const asking = el("div", { className: "asking" });
const footers = {
  working: el("div", { className: "working", role: "status" }, icon("loading codicon-modifier-spin"), "Working"),
  plan: commandButton("accept", "primary", "Accept the Plan"),
};
let view: View = {};

function show(next: View): void {
  if (JSON.stringify(next.question) !== JSON.stringify(view.question)) {
    if (asking.contains(document.activeElement) && document.hasFocus()) composer.focus();
    asking.replaceChildren(...(next.question ? [drawQuestion(next.question)] : []));
  }
  view = next;
  composer.show(view);
}

function receive(message: ToPanel): void {
  switch (message.type) {
    case "updates":
      return transcript.receive(message.updates);
    case "view":
      return show(message.view);
    case "history":
      return composer.setHistory(message.prompts);
    case "suggestions":
      return composer.suggestions.receive(message.word, message.items);
    case "files":
      return filesFound(message.paths);
    case "unsent":
      return composer.restore(message.text);
    case "focus":
      return composer.focus();
  }
}

window.addEventListener("message", ({ data }: MessageEvent<ToPanel>) => {
  receive(data);
  footers.working.hidden = view.state?.state !== "working";
  footers.plan.hidden = !(view.state?.state === "idle" && view.state.mode === "plan" && transcript.answered);
});

footers.working.hidden = footers.plan.hidden = true;
transcript.footer.append(footers.working, footers.plan);
document.body.append(transcript.element, asking, composer.element);
post({ type: "ready" });
