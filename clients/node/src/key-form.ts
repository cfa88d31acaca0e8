// Turning a key's values into the bytes that the server hashed, where that can
// be done exactly. See "Key forms" in docs/export-format.md.

import type { KeyValue } from "./arguments.js";

const STRING = 1;
const ASCII_ONLY = 2;
const FOLD_CASE = 4;
const TRIM_SPACES = 8;
const COLUMNS = 16;
const FIRST_COLUMN_BIT = 8;
const BITS_PER_COLUMN = 4;

const NOT_ASCII = /\P{ASCII}/u;
const DECIMAL = /^(0|-?[1-9][0-9]{0,18})$/;
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

/** A string stands for its UTF-8. Undefined means that only the database can tell. */
type Bytes = string | Buffer | undefined;
type ColumnEncoder = (value: KeyValue, asciiOnly: boolean) => Bytes;
export type KeyEncoder = (key: readonly KeyValue[]) => Bytes;

export class OpaqueKeyError extends Error {
  override name = "OpaqueKeyError";

  constructor(readonly reason: string) {
    super(`the database answers every lookup, because ${reason}`);
  }
}

function text(value: KeyValue, asciiOnly: boolean): string | undefined {
  // A lone surrogate has no UTF-8 form: what is stored is up to the driver.
  if (typeof value !== "string" || !value.isWellFormed()) return undefined;
  return asciiOnly && NOT_ASCII.test(value) ? undefined : value;
}

function padded(value: KeyValue, asciiOnly: boolean): string | undefined {
  const name = text(value, asciiOnly);
  let end = name?.length ?? 0;
  while (name?.[end - 1] === " ") end--;
  return name?.slice(0, end);
}

// Beyond ASCII, the server's case mapping depends on its locale and version.
const lower = (value: KeyValue) => text(value, true)?.toLowerCase();
const upper = (value: KeyValue) => text(value, true)?.toUpperCase();

/** Takes strings too, as that is how pg returns a bigint. */
function integer(size: number): ColumnEncoder {
  return (value) => {
    if (value === null || !DECIMAL.test(String(value))) return undefined;
    const number = BigInt(value);
    if (BigInt.asIntN(8 * size, number) !== number) return undefined;
    const bytes = Buffer.allocUnsafe(8);
    bytes.writeBigInt64LE(number);
    return bytes.subarray(0, size);
  };
}

function uuid(value: KeyValue): Bytes {
  return typeof value === "string" && UUID.test(value)
    ? Buffer.from(value.replaceAll("-", ""), "hex")
    : undefined;
}

/** By kind: how to encode a column, or why that cannot be done */
const COLUMN_KINDS: Record<number, ColumnEncoder | string> = {
  1: text,
  2: padded,
  3: lower,
  4: upper,
  5: integer(2),
  6: integer(4),
  7: integer(8),
  8: uuid,
  12: "is not a column, or lower() or upper() of one, or repeats a column",
  13: "has a collation that does not change the case of A to Z as English does",
  14: "can be equal to a value with other bytes, as with citext, numeric or a nondeterministic collation",
  15: "is not of type text, varchar, char, smallint, integer, bigint or uuid",
};

function unknownForm(form: number): OpaqueKeyError {
  return new OpaqueKeyError(
    form === 0
      ? "the index is on an expression other than lower() or upper() of a column, or has more than 6 columns"
      : `the index's key has a form (${form}) that needs a newer client`,
  );
}

function columnsOf(form: number): ColumnEncoder[] {
  if ((form & ~(ASCII_ONLY | FOLD_CASE | TRIM_SPACES)) === STRING) {
    const string = form & TRIM_SPACES ? padded : text;
    return [
      form & FOLD_CASE ? (value) => string(value, true)?.toLowerCase() : string,
    ];
  }
  let kinds = form >>> FIRST_COLUMN_BIT;
  if ((form & 0xff & ~ASCII_ONLY) !== COLUMNS || kinds === 0) {
    throw unknownForm(form);
  }
  const columns: ColumnEncoder[] = [];
  for (; kinds !== 0; kinds >>>= BITS_PER_COLUMN) {
    const column = COLUMN_KINDS[kinds % 2 ** BITS_PER_COLUMN];
    if (column === undefined) throw unknownForm(form);
    if (typeof column === "string") {
      throw new OpaqueKeyError(
        `column ${columns.length + 1} of the index ${column}`,
      );
    }
    columns.push(column);
  }
  return columns;
}

/** Throws an OpaqueKeyError if only the database can compute this form's keys. */
export function keyEncoder(form: number): KeyEncoder {
  const columns = columnsOf(form);
  const asciiOnly = (form & ASCII_ONLY) !== 0;
  return (key) => {
    if (key.length !== columns.length) return undefined;
    const parts: Buffer[] = [];
    for (let n = 0; n < columns.length; n++) {
      const value = columns[n]?.(key[n] as KeyValue, asciiOnly);
      if (value === undefined) return undefined;
      if (typeof value === "string" && columns.length === 1) return value;

      const bytes = typeof value === "string" ? Buffer.from(value) : value;
      const length = Buffer.allocUnsafe(4);
      length.writeUInt32LE(bytes.length);
      parts.push(bytes, length);
    }
    return Buffer.concat(parts);
  };
}
