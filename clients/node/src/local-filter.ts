// The public interface: answer "free" from the copy, and ask the database otherwise.

import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import type { Pool } from "pg";
import {
  checkDuration,
  checkKey,
  checkLookupOptions,
  checkType,
  checkWholeNumber,
  type KeyValue,
  type LookupArguments,
  type LookupOptions,
  splitArguments,
  wrongType,
} from "./arguments.js";
import { hashOf } from "./bloom.js";
import { Database, TARGET } from "./database.js";
import type { Copy } from "./feed.js";
import { type CopyStatus, Follower } from "./follower.js";

const READY_CHECK_INTERVAL = 10;

export interface FilterOptions {
  /** The index or its table, as SQL would name it */
  target: string;
  /** A name committed more than this many milliseconds ago is never called free. Default 1,000. */
  maxLag?: number;
  /** Milliseconds that a poll, or a step of an export, may take. Default 10,000. */
  timeout?: number;
  /** Milliseconds before a lookup rejects with a TimeoutError. Default 5,000. */
  lookupTimeout?: number;
  /** The most connections to hold at once. By default a pool's filters share half of it. */
  maxConnections?: number;
  /** Hears of background failures, which are all retried, and of an opaque key. */
  onError?: (error: Error) => void;
}

export interface SuggestOptions extends LookupOptions {
  /** Up to 100. Default 5. */
  count?: number;
  /** The values of the key's other columns, in order */
  otherKeys?: readonly KeyValue[];
  /** Characters to try between the name and the number. Default "_". */
  separators?: string;
}

export interface Answer {
  taken: boolean;
  source: "local" | "database";
}

export interface FilterStatus extends CopyStatus {
  localAnswers: number;
  databaseAnswers: number;
}

type Key = readonly KeyValue[];

export class LocalFilter {
  private readonly database: Database;
  private readonly follower: Follower;
  private readonly lookupTimeout: number;
  private readonly closing = new AbortController();
  private localAnswers = 0;
  private databaseAnswers = 0;

  /** Starts loading in the background. The filter can be asked at once. */
  constructor(pool: Pool, options: FilterOptions) {
    if (typeof pool?.totalCount !== "number") {
      throw wrongType("pool", "a pg.Pool", pool);
    }
    checkType("the options", "object", options);
    const {
      target,
      maxLag = 1000,
      timeout = 10_000,
      lookupTimeout = 5000,
      maxConnections,
      onError = () => {},
    } = options;
    checkType("target", "string", target);
    if (target === "") {
      throw new TypeError("target must be the name of an index or a table");
    }
    checkDuration("maxLag", maxLag);
    checkDuration("timeout", timeout);
    checkDuration("lookupTimeout", lookupTimeout);
    if (maxConnections !== undefined) {
      checkWholeNumber("maxConnections", maxConnections, 1);
    }
    checkType("onError", "function", onError);

    const report = neverThrowing(onError);
    const closed = this.closing.signal;
    this.lookupTimeout = lookupTimeout;
    this.database = new Database(pool, target, maxConnections);
    this.follower = new Follower(this.database, {
      maxLag,
      timeout,
      onError: report,
      closed,
    });

    // With no listener, the loss of an idle connection would end the process.
    pool.on("error", report);
    closed.addEventListener("abort", () => pool.off("error", report));
  }

  /** Takes the name, or one value for each column of a longer key; then options. */
  async maybeTaken(...args: LookupArguments): Promise<boolean> {
    const [key, options] = splitArguments(args);
    return !this.isFreeLocally(key) && (await this.askAbout(key, options));
  }

  /** The same as maybeTaken, and says who answered. */
  async check(...args: LookupArguments): Promise<Answer> {
    const [key, options] = splitArguments(args);
    return this.isFreeLocally(key)
      ? { taken: false, source: "local" }
      : { taken: await this.askAbout(key, options), source: "database" };
  }

  /** maybeTaken for each name, or each array of a key's values, in one query at most */
  async maybeTakenEach(
    names: readonly (KeyValue | Key)[],
    options: LookupOptions = {},
  ): Promise<boolean[]> {
    checkType("names", "array", names);
    checkLookupOptions(options);
    const keys: Key[] = Array.from(names, (name) =>
      Array.isArray(name) ? name : [name],
    );
    for (const key of keys) {
      checkKey(key);
      if (key.length !== keys[0]?.length) {
        throw new TypeError("every key must have the same number of values");
      }
    }

    const copy = this.follower.freshCopy();
    const inDoubt = keys.map((key) => !this.isFreeIn(copy, key));
    const asked = keys.filter((_, n) => inDoubt[n]);
    const answers = await this.askAboutEach(asked, options);
    let next = 0;
    return inDoubt.map((wasAsked) => wasAsked && answers[next++] !== false);
  }

  /** Free variations of a name, shortest first. The database finds them. */
  async suggest(name: string, options: SuggestOptions = {}): Promise<string[]> {
    checkType("name", "string", name);
    checkLookupOptions(options, ["count", "otherKeys", "separators"]);
    const { count = 5, otherKeys = [], separators = "_" } = options;
    checkWholeNumber("count", count, 0);
    checkType("otherKeys", "array", otherKeys);
    checkType("separators", "string", separators);
    checkKey([name, separators, ...otherKeys]);
    const row = await this.lookUp<string[]>(
      `SELECT ARRAY(SELECT username_suggest($3, $4, ${TARGET}, $5, $6)) AS result`,
      [name, count, otherKeys.length > 0 ? otherKeys : null, separators],
      options,
    );
    return row?.result ?? [];
  }

  /** Stops this process calling a key free, without waiting for the next poll. */
  markTaken(...key: KeyValue[]): void {
    checkKey(key);
    const { copy } = this.follower;
    const hash = copy && hashIn(copy, key);
    if (hash !== undefined) copy?.bloom.add(hash);
  }

  /** True once the copy answers; false at the timeout, or if it is opaque or closed. */
  async waitReady(timeout = 60_000): Promise<boolean> {
    checkType("timeout", "number", timeout);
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

  private isFreeLocally(key: Key): boolean {
    return this.isFreeIn(this.follower.freshCopy(), key);
  }

  private isFreeIn(copy: Copy | undefined, key: Key): boolean {
    const hash = copy && hashIn(copy, key);
    const isFree = hash !== undefined && copy?.bloom.lacks(hash) === true;
    if (isFree) this.localAnswers++;
    return isFree;
  }

  private async askAbout(key: Key, options: LookupOptions): Promise<boolean> {
    const row = await this.lookUp<boolean>(statementFor(key), key, options);
    this.databaseAnswers++;
    return row?.result !== false;
  }

  private async askAboutEach(
    keys: Key[],
    options: LookupOptions,
  ): Promise<boolean[]> {
    if (!keys[0]) return [];
    const columns = keys[0].map((_, n) => keys.map((key) => key[n]));
    const arrays = columns.map((_, n) => `$${n + 3}::text[]`);
    const values = columns.map((_, n) => `value${n}`);
    // username_maybe_taken_each is faster, but takes only one array.
    const row = await this.lookUp<boolean[]>(
      columns.length === 1
        ? `SELECT username_maybe_taken_each(${TARGET}, ${arrays}) AS result`
        : `SELECT ARRAY(SELECT username_maybe_taken(${TARGET}, ${values})
                 FROM unnest(${arrays}) WITH ORDINALITY AS keys (${values}, n) ORDER BY n) AS result`,
      columns,
      options,
    );
    this.databaseAnswers += keys.length;
    return row?.result ?? [];
  }

  private lookUp<T>(
    statement: string,
    values: readonly unknown[],
    { timeout = this.lookupTimeout, signal }: LookupOptions,
  ): Promise<{ result: T } | undefined> {
    return this.database.lookUp(statement, values, timeout, signal);
  }
}

/** By the number of values in the key. Finding a new string's statement costs microseconds. */
const statements: string[] = [];

function statementFor(key: Key): string {
  // The server reads text as a value of the column's type, whatever that is.
  statements[key.length] ??=
    `SELECT username_maybe_taken(${TARGET}, ${key.map((_, n) => `$${n + 3}::text`)}) AS result`;
  return statements[key.length] as string;
}

function hashIn(copy: Copy, key: Key): bigint | undefined {
  const bytes = copy.encode(key);
  return bytes === undefined
    ? undefined
    : hashOf(bytes, copy.bloom.layout.seed);
}

/** Nobody awaits onError, so its exception or rejection would end the process. */
function neverThrowing(
  onError: (error: Error) => void,
): (error: Error) => void {
  return (error) => {
    new Promise((resolve) => resolve(onError(error))).catch((thrown) =>
      process.emitWarning(`username-bloom: onError threw ${inspect(thrown)}`),
    );
  };
}
