/** One server's review, as `mini/changes` last described it. */

import { setTimeout } from "node:timers/promises";
import { normal } from "./buffers";
import { note } from "./messages";
import type { Change } from "./protocol";

/** Milliseconds in which a burst of edits or keys makes one request. */
const BURST = 100;

export class Changes {
  private byUri = new Map<string, Change>();
  /** A redo can bring any of these back. */
  private readonly everListed = new Set<string>();
  private allOutdated = false;
  private readonly outdated = new Set<string>();
  private asking = false;

  constructor(
    private readonly ask: (params: { uri?: string }) => Promise<Change[]>,
    private readonly changed: () => void,
  ) {}

  get all(): Change[] {
    return [...this.byUri.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
  }

  of(uri: string): Change | undefined {
    return this.byUri.get(uri);
  }

  refresh(): void {
    this.allOutdated = true;
    void this.catchUp();
  }

  /** After typing in it. */
  refreshFile(uri: string): void {
    if (!this.everListed.has(uri)) return;
    this.outdated.add(uri);
    void this.catchUp();
  }

  clear(): void {
    this.byUri.clear();
    this.changed();
  }

  /** One request at a time, so that a slow server never has a queue of them. */
  private async catchUp(): Promise<void> {
    if (this.asking) return;
    this.asking = true;
    while (this.allOutdated || this.outdated.size) {
      await setTimeout(BURST);
      const [only] = !this.allOutdated && this.outdated.size === 1 ? this.outdated : [];
      this.allOutdated = false;
      this.outdated.clear();
      await this.load(only).catch(note);
    }
    this.asking = false;
  }

  private async load(uri?: string): Promise<void> {
    const answer = (await this.ask({ uri })).map((change) => ({ ...change, uri: normal(change.uri) }));
    for (const change of answer) this.everListed.add(change.uri);
    if (uri === undefined) this.byUri = new Map(answer.map((change) => [change.uri, change]));
    else {
      const change = answer.find((change) => change.uri === uri);
      if (change) this.byUri.set(uri, change);
      else this.byUri.delete(uri);
    }
    this.changed();
  }
}
