// Turning a name into the key that the server hashed, where that can be done exactly.

const STRING = 1;
const ASCII_ONLY = 2;
const FOLD_CASE = 4;
const TRIM_SPACES = 8;
const KNOWN_BITS = STRING | ASCII_ONLY | FOLD_CASE | TRIM_SPACES;

const NOT_ASCII = /\P{ASCII}/u;

/** Whether only the database can compute this form's keys. */
export function isOpaque(form: number): boolean {
  return (form & STRING) === 0 || (form & ~KNOWN_BITS) !== 0;
}

/** The name's key, or undefined when only the database can compute it. */
export function keyOf(name: string, form: number): string | undefined {
  // A lone surrogate has no UTF-8 form: what is stored is up to the driver.
  if (isOpaque(form) || !name.isWellFormed()) return undefined;
  // Beyond ASCII, toLowerCase would change more than A to Z.
  if (form & (ASCII_ONLY | FOLD_CASE) && NOT_ASCII.test(name)) return undefined;

  let end = name.length;
  while (form & TRIM_SPACES && name[end - 1] === " ") end--;
  const key = name.slice(0, end);
  return form & FOLD_CASE ? key.toLowerCase() : key;
}
