// The public interface: answer "free" from the copy, and ask the database otherwise.

import { setTimeout as sleep } from "node:timers/promises";
import type { Pool } from "pg";
import { hashOf } from "./bloom.js";
import type { Copy } from "./feed.js";
import { type CopyStatus, Follower } from "./follower.js";
import { keyOf } from "./key-form.js";

/** Node's timers hold a signed 32-bit number. */
const LONGEST_DURATION = 2 ** 31 - 1;
const READY_CHECK_INTERVAL = 10;

export interface FilterOptions {
  /** The index or its table, as SQL would name it */
  target: string;
  /** A name committed more than this many milliseconds ago is never called free. Default 1,000. */
  maxLag?: number;
  /** Milliseconds before a silent background connection is replaced. Default 10,000. */
  timeout?: number;
  /** Hears of background failures, which are all retried. */
  onError?: (error: Error) => void;
}

/** The value of one column of the key */
export type KeyValue = string | number | bigint | null;

export interface Answer {
  taken: boolean;
  source: "local" | "database";
}

export interface FilterStatus extends CopyStatus {
  localAnswers: number;
  databaseAnswers: number;
}

export class LocalFilter {
  private readonly target: string;
  private readonly follower: Follower;
  private readonly closing = new AbortController();
  private localAnswers = 0;
  private databaseAnswers = 0;

  /** Starts loading in the background. The filter can be asked at once. */
  constructor(
    private readonly pool: Pool,
    {
      target,
      maxLag = 1000,
      timeout = 10_000,
      onError = () => {},
    }: FilterOptions,
  ) {
    if (typeof target !== "string" || target === "") {
      throw new TypeError("target must be the name of an index or a table");
    }
    checkDuration("maxLag", maxLag);
    checkDuration("timeout", timeout);
    this.target = target;
    const database = { pool, timeout, closed: this.closing.signal };
    this.follower = new Follower(database, target, maxLag, onError);

    // With no listener, the loss of an idle connection would end the process.
    const listener = (error: Error) => onError(error);
    pool.on("error", listener);
    this.closing.signal.addEventListener("abort", () =>
      pool.off("error", listener),
    );
  }

  /** Takes the name, or one value for each column of a longer key. */
  async maybeTaken(...key: KeyValue[]): Promise<boolean> {
    return !this.isFreeLocally(key) && (await this.askDatabase(key));
  }

  /** The same as maybeTaken, and says who answered. */
  async check(...key: KeyValue[]): Promise<Answer> {
    return this.isFreeLocally(key)
      ? { taken: false, source: "local" }
      : { taken: await this.askDatabase(key), source: "database" };
  }

  /** Stops this process calling a name free, without waiting for the next poll. */
  markTaken(name: string): void {
    checkKey([name]);
    const { copy } = this.follower;
    const hash = copy && hashIn(copy, name);
    if (hash !== undefined) copy?.bloom.add(hash);
  }

  /** True once the copy answers; false at the timeout, or when it never will. */
  async waitReady(timeout = 60_000): Promise<boolean> {
    const deadline = performance.now() + timeout;
    const isComing = () => ["loading", "behind"].includes(this.status.state);
    while (isComing() && performance.now() < deadline) {
      await sleep(READY_CHECK_INTERVAL);
    }
    return this.status.state === "ready";
  }

  get status(): FilterStatus {
    const { localAnswers, databaseAnswers } = this;
    return { ...this.follower.status, localAnswers, databaseAnswers };
  }

  /** Stops polling and frees the copy. The pool stays open. */
  async close(): Promise<void> {
    this.closing.abort();
    await this.follower.stopped;
  }

  private isFreeLocally(key: KeyValue[]): boolean {
    checkKey(key);
    const [name] = key;
    const copy = this.follower.freshCopy();
    if (!copy || key.length > 1 || typeof name !== "string") return false;

    const hash = hashIn(copy, name);
    const isFree = hash !== undefined && copy.bloom.lacks(hash);
    if (isFree) this.localAnswers++;
    return isFree;
  }

  private async askDatabase(key: KeyValue[]): Promise<boolean> {
    // The server reads text as a value of the column's type, whatever that is.
    const parameters = key.map((_, i) => `$${i + 2}::text`);
    const { rows } = await this.pool.query<{ taken: boolean }>(
      `SELECT username_maybe_taken($1::regclass, ${parameters.join(", ")}) AS taken`,
      [this.target, ...key],
    );
    this.databaseAnswers++;
    return rows[0]?.taken !== false;
  }
}

function hashIn(copy: Copy, name: string): bigint | undefined {
  const key = keyOf(name, copy.keyForm);
  return key === undefined ? undefined : hashOf(key, copy.bloom.layout.seed);
}

/** A parsed query string can hand over anything, whatever the types say. */
function checkKey(key: unknown[]): void {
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

function checkDuration(option: string, value: number): void {
  if (!(Number.isFinite(value) && value >= 1 && value <= LONGEST_DURATION)) {
    throw new RangeError(
      `${option} must be from 1 to ${LONGEST_DURATION} milliseconds, not ${value}`,
    );
  }
}
