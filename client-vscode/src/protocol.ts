/** What the server sends (docs/protocol.md), and what the extension and its panel say to each other. */

export interface State {
  state: "idle" | "working" | "waiting";
  mode: string;
  model: string;
  effort: string | null;
  conversation: string | null;
  tokens: number;
  window: number;
  cost: number | null;
  plan_chosen: boolean;
}

export type Choice = "model" | "effort" | "mode";

export interface Outcome {
  status: "done" | "incomplete" | "cancelled" | "failed" | "running";
  text: string;
  changed: string[];
  code: string | null;
}

export type Event =
  | ({ type: "state" } & State)
  | { type: "reset" | "changes" }
  | { type: "answered"; id: number }
  | ({ type: "end" } & Outcome);

interface EntryBase {
  id: string;
  text: string;
}

export interface CallEntry extends EntryBase {
  kind: "call";
  title: string;
  uri: string | null;
  status: "running" | "done" | "failed" | "stopped";
  diff: string;
  added: number;
  removed: number;
  line: number | null;
}

export interface EndEntry extends EntryBase, Outcome {
  kind: "end";
}

export type Entry =
  | (EntryBase & { kind: "prompt" | "text" | "thinking" | "question" })
  | (EntryBase & { kind: "notice"; level: "info" | "warning" | "error" })
  | CallEntry
  | EndEntry;

export type Update =
  | { type: "put"; entry: Entry }
  | { type: "append"; id: string; text: string }
  | { type: "remove"; id: string }
  | { type: "clear" };

export interface Question {
  id: number;
  title: string;
  detail: string;
  format: "text" | "bash" | "diff";
  options: { id: string; label: string }[];
}

export interface Answer {
  option: string;
  reason?: string;
}

export interface Hunk {
  id: string | number;
  line: number;
  count: number;
  removed: string;
}

export interface Change {
  uri: string;
  path: string;
  kind: "created" | "modified" | "moved" | "deleted";
  hunks: Hunk[];
}

export interface Skill {
  name: string;
  description: string;
}

/** All that the panel shows around the transcript. */
export interface View {
  state?: State;
  question?: Question;
  /** The folder's name, where there are several. */
  folder?: string;
  /** The active file and its selection, such as `cart.py:3-8`. */
  place?: string;
}

export interface Suggestion {
  text: string;
  detail?: string;
}

/** The commands that the panel's buttons run, without their `mini.` prefix. */
export const PANEL_COMMANDS = ["accept", "cancel", "effort", "folder", "mode", "model", "resume", "setKey"] as const;
export type PanelCommand = (typeof PANEL_COMMANDS)[number];

export type ToPanel =
  | { type: "updates"; updates: Update[] }
  | { type: "view"; view: View }
  | { type: "history"; prompts: string[] }
  | { type: "suggestions"; word: string; items: Suggestion[] }
  | { type: "files"; paths: string[] }
  | { type: "unsent"; text: string }
  | { type: "focus" };

export type FromPanel =
  | { type: "ready" | "warm" }
  | { type: "send"; text: string; withPlace: boolean }
  | { type: "answer"; id: number; answer: Answer }
  | { type: "command"; name: PanelCommand }
  | { type: "suggest"; word: string }
  | { type: "find"; paths: string[] }
  | { type: "open"; file: string; line?: number }
  | { type: "copy"; text: string };
