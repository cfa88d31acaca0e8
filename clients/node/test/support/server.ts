// The throwaway server that `check` starts, and tables and filters on it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import pg from "pg";
import {
  type FilterOptions,
  type KeyValue,
  LocalFilter,
} from "../../src/index.js";

export const MAX_LAG = 300;
const PATIENCE = 30_000;

assert.ok(process.env.PGLOG, "run the tests through clients/node/check");

// Plain SQL is what the client is compared with, so it must not use the filter.
const admin = new pg.Pool({ options: "-c username_bloom.gate_queries=off" });
admin.on("error", () => {}); // Tests restart the server under it.
after(() => admin.end());
await admin.query("CREATE EXTENSION IF NOT EXISTS username_bloom");

export function inCheckout(path: string): string {
  return fileURLToPath(new URL(`../../../../../${path}`, import.meta.url));
}

/** The first column of a statement's rows */
export async function sql<T>(text: string, ...values: unknown[]): Promise<T[]> {
  const { rows } = await admin.query<[T]>({ text, values, rowMode: "array" });
  return rows?.map(([first]) => first);
}

export function restartServer(mode: "fast" | "immediate"): void {
  const options = ["-m", mode, "-l", process.env.PGLOG as string];
  execFileSync(
    inCheckout("test/harness/as-server"),
    ["pg_ctl", "restart", ...options],
    {
      stdio: "ignore",
    },
  );
}

export async function eventually(
  what: string,
  holds: () => boolean | Promise<boolean>,
): Promise<void> {
  const deadline = performance.now() + PATIENCE;
  while (!(await holds())) {
    assert.ok(performance.now() < deadline, `timed out waiting until ${what}`);
    await sleep(10);
  }
}

export interface Table {
  columns?: string;
  key?: string;
  where?: string;
  capacity?: number;
}

/** Makes the table "users" anew, with the index "users_key" and its filter. */
export async function createUsers(
  names: string[],
  {
    columns = "username text",
    key = "username",
    where = "true",
    capacity,
  }: Table = {},
): Promise<void> {
  await sql(`DROP TABLE IF EXISTS users; CREATE TABLE users (${columns});
             CREATE UNIQUE INDEX users_key ON users (${key}) WHERE ${where}`);
  if (names.length > 0) await signUp(...names);
  await sql(
    "SELECT username_bloom.attach('users_key', capacity => $1)",
    capacity,
  );
  await builtOnServer();
}

export async function builtOnServer(): Promise<void> {
  assert.deepEqual(await sql("SELECT username_bloom.wait_ready('users_key')"), [
    true,
  ]);
}

export async function rebuild(): Promise<void> {
  await sql("SELECT username_bloom.rebuild('users_key')");
  await builtOnServer();
}

export async function signUp(...names: string[]): Promise<void> {
  await sql(
    "INSERT INTO users (username) SELECT unnest($1::text[]) ON CONFLICT DO NOTHING",
    names,
  );
}

/** Each row has a value for every column of "users". */
export async function insertRows(rows: KeyValue[][]): Promise<void> {
  let count = 0;
  const tuples = rows.map((row) => `(${row.map(() => `$${++count}`)})`);
  await sql(
    `INSERT INTO users VALUES ${tuples} ON CONFLICT DO NOTHING`,
    ...rows.flat(),
  );
}

/** Holds a migration's lock on "users", until the result is called or the test ends. */
export async function lockUsers(t: TestContext): Promise<() => Promise<void>> {
  const migration = new pg.Client();
  await migration.connect();
  await migration.query("BEGIN; LOCK users");
  t.after(() => migration.end());
  return () => migration.end();
}

/** A lookup's first attempt gives up after a millisecond, and is not counted. */
export function backendsWait(count: number): Promise<void> {
  return eventually(`${count} backends wait for a lock`, async () => {
    const waiting = await sql(
      `SELECT FROM pg_locks WHERE locktype = 'relation' AND NOT granted
       AND waitstart < now() - interval '20 ms'`,
    );
    return waiting.length === count;
  });
}

export function exportedChunks(): Promise<Buffer[]> {
  return sql("SELECT username_bloom.export('users_key')");
}

export function numbered(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, n) => `${prefix}${n}`);
}

export type ClientOptions = Partial<FilterOptions> & { via?: pg.PoolConfig };

/** A client with a pool of its own, both closed when the test ends. */
export function openFilter(
  t: TestContext,
  options?: ClientOptions,
): LocalFilter {
  return openWithPool(t, options).filter;
}

export function openWithPool(
  t: TestContext,
  { via, ...options }: ClientOptions = {},
): { filter: LocalFilter; pool: pg.Pool } {
  const pool = new pg.Pool({ application_name: "client", ...via });
  const filter = new LocalFilter(pool, {
    target: "users_key",
    maxLag: MAX_LAG,
    ...options,
  });
  t.after(async () => {
    await filter.close();
    pool.on("error", () => {});
    await pool.end();
  });
  return { filter, pool };
}

export async function readyFilter(
  t: TestContext,
  options?: ClientOptions,
): Promise<LocalFilter> {
  const filter = openFilter(t, options);
  await answersLocally(filter);
  return filter;
}

/** Tries new names, since any one may be a false positive. */
export function answersLocally(filter: LocalFilter): Promise<void> {
  let attempt = 0;
  return eventually("the copy answers", async () => {
    if (filter.status.state !== "ready") return false;
    return (await filter.check(`unused${attempt++}`)).source === "local";
  });
}

/** Waits out the promised lag, and then for a moment at which the copy itself decides. */
export async function learns(filter: LocalFilter, name: string): Promise<void> {
  await sleep(MAX_LAG);
  await eventually(`a ready copy is asked about ${name}`, async () => {
    const wasReady = filter.status.state === "ready";
    assert.equal(
      await filter.maybeTaken(name),
      true,
      `${name} was called free`,
    );
    return wasReady;
  });
  await answersLocally(filter);
}
