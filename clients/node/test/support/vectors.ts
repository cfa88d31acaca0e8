// The test vectors, read from the document that publishes them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { inCheckout } from "./server.js";

const document = readFileSync(inCheckout("docs/export-format.md"), "utf8");

function section(title: string): string {
  const text = document.split(/^#+ /m).find((part) => part.startsWith(title));
  assert.ok(text, `the document has no section "${title}"`);
  return text;
}

/** The body of a section's table, without the backquotes around its cells. */
export function table(title: string): string[][] {
  const rows = section(title).match(/^\|.*/gm)?.slice(2) ?? [];
  assert.ok(rows.length > 0, `"${title}" has no table`);
  return rows.map((row) =>
    row
      .split("|")
      .slice(1, -1)
      .map((cell) => cell.trim().replaceAll("`", "")),
  );
}

export function codeBlocks(title: string, language: string): string[] {
  const fenced = new RegExp(`^\`\`\`${language}\\r?\\n([^\`]*)`, "gm");
  return [...section(title).matchAll(fenced)].map(([, code]) => code as string);
}
