// The two requests that keep a copy: the export, and the changes since a cursor.

import type { Bloom } from "./bloom.js";
import { type Database, withConnection } from "./connection.js";
import { readBits, readHeader } from "./export.js";
import { isOpaque } from "./key-form.js";

const HASH_BYTES = 8;

export interface Copy {
  readonly bloom: Bloom;
  readonly keyForm: number;
  cursor: Buffer;
}

type Changes =
  { reload: true } | { reload: false; next: Buffer; hashes: Buffer };

/** Gives undefined, having read only the header, when a copy would be of no use. */
export function download(
  database: Database,
  target: string,
): Promise<Copy | undefined> {
  return withConnection(database, async (query) => {
    // One transaction keeps PgBouncer on one backend. The server ends it if
    // this process stalls, so that its lock cannot hold up a migration.
    await query("BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY");
    await query(
      "SELECT set_config('idle_in_transaction_session_timeout', $1, true)",
      [Math.ceil(database.timeout)],
    );
    // In FROM, the server would store every chunk before it sent the first.
    await query(
      "DECLARE chunks NO SCROLL CURSOR FOR SELECT username_bloom.export($1) AS chunk",
      [target],
    );
    const next = async () =>
      (await query<{ chunk: Buffer }>("FETCH chunks"))?.chunk;

    const header = await readHeader(next);
    const { keyForm, cursor } = header;
    const copy = isOpaque(keyForm)
      ? undefined
      : { bloom: await readBits(header, next), keyForm, cursor };
    await query("COMMIT");
    return copy;
  });
}

/** Adds the keys written since the copy's cursor. False means "load again". */
export async function catchUp(
  database: Database,
  target: string,
  copy: Copy,
): Promise<boolean> {
  const changes = await withConnection(database, (query) =>
    query<Changes>(
      "SELECT reload, next, hashes FROM username_bloom.changes($1, $2)",
      [target, copy.cursor],
    ),
  );
  if (changes?.reload !== false) return false;

  for (let at = 0; at < changes.hashes.length; at += HASH_BYTES) {
    copy.bloom.add(changes.hashes.readBigUInt64LE(at));
  }
  copy.cursor = changes.next;
  return true;
}
