/** A copy of the server's transcript: its entries by id, oldest first. */

import type { Entry, Update } from "./protocol";

export type Entries = Map<string, Entry>;

/** It changes no entry in place, since an update that still waits to be posted may hold the same one. */
export function applyUpdate(entries: Entries, update: Update): void {
  switch (update.type) {
    case "put":
      entries.set(update.entry.id, update.entry);
      return;
    case "append": {
      const entry = entries.get(update.id);
      if (entry) entries.set(entry.id, { ...entry, text: entry.text + update.text });
      return;
    }
    case "remove":
      entries.delete(update.id);
      return;
    case "clear":
      entries.clear();
  }
}
