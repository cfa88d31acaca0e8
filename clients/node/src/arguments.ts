// Checking what the application passes. JavaScript, or a parsed query string,
// can hand over anything, whatever the types say.

import { LONGEST_DURATION } from "./deadline.js";

/** The value of one column of the key */
export type KeyValue = string | number | bigint | null;

export interface LookupOptions {
  /** Milliseconds before the call rejects with a TimeoutError. Default `lookupTimeout`. */
  timeout?: number | undefined;
  /** Rejects the call with the signal's reason. */
  signal?: AbortSignal | undefined;
}

/** Such as "string", "array" or "null". Unlike instanceof, it works in Jest's sandbox. */
function typeOf(value: unknown): string {
  return typeof value === "object"
    ? Object.prototype.toString.call(value).slice(8, -1).toLowerCase()
    : typeof value;
}

export function wrongType(name: string, wanted: string, value: unknown): Error {
  return new TypeError(
    `${name} must be ${wanted}, not a value of type ${typeOf(value)}`,
  );
}

export function checkType(name: string, type: string, value: unknown): void {
  if (typeOf(value) !== type) {
    throw wrongType(
      name,
      `${/^[aeiou]/.test(type) ? "an" : "a"} ${type}`,
      value,
    );
  }
}

export function checkDuration(name: string, value: number): void {
  checkType(name, "number", value);
  if (!(value >= 1 && value <= LONGEST_DURATION)) {
    throw new RangeError(
      `${name} must be from 1 to ${LONGEST_DURATION} milliseconds, not ${value}`,
    );
  }
}

export function checkWholeNumber(
  name: string,
  value: number,
  least: number,
): void {
  checkType(name, "number", value);
  if (!Number.isSafeInteger(value) || value < least) {
    throw new RangeError(
      `${name} must be a whole number from ${least} up, not ${value}`,
    );
  }
}

export function checkKey(key: readonly unknown[]): void {
  if (key.length === 0 || (key.length === 1 && key[0] === null)) {
    throw new TypeError("a name is required");
  }
  for (const value of key) {
    if (typeof value === "string") {
      if (value.includes("\0")) {
        throw new RangeError(
          "a name cannot contain NUL, which PostgreSQL does not store",
        );
      }
    } else if (
      value !== null &&
      typeof value !== "bigint" &&
      !Number.isSafeInteger(value)
    ) {
      throw new TypeError(
        `a key is made of strings, integers and nulls, not of this ${typeof value}`,
      );
    }
  }
}

/** Also throws the reason of a signal that has aborted, even if the copy could answer. */
export function checkLookupOptions(
  options: LookupOptions,
  otherNames: string[] = [],
): void {
  checkType("the options", "object", options);
  for (const name of Object.keys(options)) {
    if (name !== "timeout" && name !== "signal" && !otherNames.includes(name)) {
      throw new TypeError(`there is no option ${JSON.stringify(name)}`);
    }
  }
  const { timeout, signal } = options;
  if (timeout !== undefined) checkDuration("timeout", timeout);
  if (signal !== undefined && typeof signal?.throwIfAborted !== "function") {
    throw wrongType("signal", "an AbortSignal", signal);
  }
  signal?.throwIfAborted();
}

/** A key's values, and then perhaps options */
export type LookupArguments = KeyValue[] | [...KeyValue[], LookupOptions];

/** Checks the arguments, and takes the options off their end. */
export function splitArguments(
  args: LookupArguments,
): [KeyValue[], LookupOptions] {
  let options: LookupOptions = {};
  if (args.length > 1 && typeOf(args.at(-1)) === "object") {
    options = args.pop() as LookupOptions;
    checkLookupOptions(options);
  }
  checkKey(args);
  return [args as KeyValue[], options];
}
