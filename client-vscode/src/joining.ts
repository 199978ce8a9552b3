/** VS Code makes one edit of a thousand or more, which moves every cursor among them. So mini joins them itself. */

import { type Position, Range, type TextDocument, TextEdit, window } from "vscode";

const MOST_EDITS = 500;
const MADE_ONE = 1000;

/** Joins neighbours where there are too many, but none at a cursor. The edits come in the order of the text. */
export function fewer(document: TextDocument, edits: TextEdit[]): TextEdit[] {
  const mostInOne = Math.ceil(edits.length / MOST_EDITS);
  const cursors = cursorsIn(document);
  const joined: TextEdit[] = [];
  edits.forEach((edit, index) => {
    const last = joined.at(-1);
    const both = last?.range.union(edit.range);
    if (!last || !both || index % mostInOne === 0 || cursors.some((cursor) => both.contains(cursor))) {
      joined.push(edit);
      return;
    }
    const between = document.getText(new Range(last.range.end, edit.range.start));
    joined[joined.length - 1] = new TextEdit(both, last.newText + between + edit.newText);
  });
  if (joined.length >= MADE_ONE) throw new Error("The user has too many cursors in the file for so large an edit.");
  return joined;
}

/** Both ends of each selection. */
function cursorsIn(document: TextDocument): Position[] {
  return window.visibleTextEditors
    .filter((editor) => editor.document === document)
    .flatMap(({ selections }) => selections.flatMap(({ start, end }) => [start, end]));
}
