/** The status bar: state, mode, context used and cost. */

import { Disposable, StatusBarAlignment, ThemeColor, window } from "vscode";
import { plain } from "./messages";
import type { Servers } from "./servers";

const LABELS = { idle: "mini", working: "$(loading~spin) mini: working", waiting: "$(bell-dot) mini: waiting for you" };

export function showStatus(servers: Servers): Disposable {
  const item = window.createStatusBarItem("status", StatusBarAlignment.Right, 100);
  item.name = "mini";
  const draw = () => {
    // A question in another folder must not go unseen.
    const server = servers.all.find(({ question }) => question) ?? servers.current;
    const state = server?.state;
    item.command = { title: "Open", command: "mini.open", arguments: server ? [server.folder.uri] : [] };
    item.backgroundColor = state?.state === "waiting" ? new ThemeColor("statusBarItem.warningBackground") : undefined;
    if (!state) {
      item.text = "mini";
      item.tooltip = "Open mini";
      return;
    }
    const used = state.window ? Math.round((100 * state.tokens) / state.window) : 0;
    const cost = state.cost === null ? [] : [`$${state.cost.toFixed(2)}`];
    item.text = [LABELS[state.state], plain(state.mode), `${used}%`, ...cost].join(" · ");
    item.tooltip = [
      `${state.model} in ${server.folder.name}`,
      `${state.tokens.toLocaleString()} of ${state.window.toLocaleString()} tokens of context used`,
    ].join("\n");
  };
  draw();
  item.show();
  return Disposable.from(item, servers.onUpdate(draw));
}
