// The two requests that keep a copy: the export, and the changes since a cursor.

import type { Bloom } from "./bloom.js";
import { NOT_READY } from "./connection.js";
import { inTransaction, type Query, TARGET } from "./database.js";
import { readBits, readHeader } from "./export.js";
import { type KeyEncoder, keyEncoder } from "./key-form.js";

const HASH_BYTES = 8;

export interface Copy {
  readonly bloom: Bloom;
  readonly encode: KeyEncoder;
  cursor: Buffer;
}

type Changes =
  { reload: true } | { reload: false; next: Buffer; hashes: Buffer };

/** Calls `onBits` before the costly part. An opaque key is an error before that. */
export async function download(
  query: Query,
  timeout: number,
  onBits: () => void,
): Promise<Copy> {
  try {
    return await inTransaction(query, timeout, () => readExport(query, onBits));
  } catch (error) {
    throw await withReason(query, error as Error);
  }
}

async function readExport(query: Query, onBits: () => void): Promise<Copy> {
  // In FROM, the server would store every chunk before it sent the first.
  await query(
    `DECLARE chunks NO SCROLL CURSOR FOR SELECT username_bloom.export(${TARGET}) AS chunk`,
    [],
  );
  const next = async () =>
    (await query<{ chunk: Buffer }>("FETCH chunks"))?.chunk;

  const header = await readHeader(next);
  const encode = keyEncoder(header.keyForm);
  onBits();
  return { bloom: await readBits(header, next), encode, cursor: header.cursor };
}

/** Adds what the view `filters` says to an error about a filter that is not ready. */
async function withReason(
  query: Query,
  error: Error & { code?: string; reason?: string },
): Promise<Error> {
  if (error.code !== NOT_READY) return error;
  const row = await query<{ reason: string | null }>(
    `SELECT string_agg(DISTINCT reason, '; ') AS reason FROM username_bloom.filters
     WHERE state <> 'ready' AND ${TARGET} IN (index_name, table_name)`,
    [],
  ).catch(() => undefined);
  if (row?.reason) {
    const message = `${error.message}: ${row.reason}`;
    error.stack = error.stack?.replace(error.message, () => message);
    error.message = message;
    error.reason = row.reason;
  }
  return error;
}

/** Adds the keys written since the copy's cursor. False means "load again". */
export async function catchUp(query: Query, copy: Copy): Promise<boolean> {
  const changes = await query<Changes>(
    `SELECT reload, next, hashes FROM username_bloom.changes(${TARGET}, $3)`,
    [copy.cursor],
  );
  if (changes?.reload !== false) return false;

  for (let at = 0; at < changes.hashes.length; at += HASH_BYTES) {
    copy.bloom.add(changes.hashes.readBigUInt64LE(at));
  }
  copy.cursor = changes.next;
  return true;
}
