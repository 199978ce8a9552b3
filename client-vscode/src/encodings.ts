/** The buffer of a deleted file must not pass its encoding on to a new file, and needs it back after a revert. */

import { isUtf8 } from "node:buffer";
import { readFile, rm, writeFile } from "node:fs/promises";
import { type TextDocument, workspace } from "vscode";

const formerEncodings = new WeakMap<TextDocument, string>();

/** For a buffer whose file is gone. VS Code changes an encoding only as it reads a file, so it is given one to read. */
export async function switchToUtf8(document: TextDocument): Promise<void> {
  const { uri, encoding } = document;
  if (encoding === "utf8") return;
  await writeFile(uri.fsPath, document.getText(), { flag: "wx" });
  try {
    await workspace.openTextDocument(uri, { encoding: "utf8" });
    formerEncodings.set(document, encoding);
  } catch (error) {
    if (!document.isDirty) throw error; // else a key came first, which the caller sees too
  } finally {
    await rm(uri.fsPath);
  }
}

/** Reloads a switched buffer in its former encoding if its file is not UTF-8 any more, and says whether it did. */
export async function switchBack(document: TextDocument): Promise<boolean> {
  const encoding = formerEncodings.get(document);
  if (!encoding || document.encoding !== "utf8") return false;
  const bytes = await readFile(document.uri.fsPath).catch(() => undefined);
  if (!bytes || isUtf8(bytes) || document.isDirty) return false;
  await workspace.openTextDocument(document.uri, { encoding });
  formerEncodings.delete(document);
  return true;
}
