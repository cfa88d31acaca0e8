// The example's server, over a database of its own in the cluster that `check` starts.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { after, type TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import pg from "pg";

export const NAMES = 5000;

/** A deadline that no test reaches */
export const PATIENCE = 60_000;

export const inExample = (path: string) =>
  fileURLToPath(new URL(`../../${path}`, import.meta.url));

assert.ok(process.env.PGLOG, "run the tests through clients/node/check");
process.env.PGDATABASE = `signup_${process.pid}`;
execFileSync("createdb");
execFileSync("psql", [
  "-Xq",
  "-vON_ERROR_STOP=1",
  `-vnames=${NAMES}`,
  "-f",
  inExample("schema.sql"),
]);

// The tests' own queries must not rely on the filter.
const pool = new pg.Pool({ options: "-c username_bloom.gate_queries=off" });
pool.on("error", () => {}); // Tests stop the database under it.
after(() => pool.end());

export async function startExample(deadline = PATIENCE): Promise<URL> {
  const server = spawn(process.execPath, [inExample("dist/server/main.js")], {
    env: {
      ...process.env,
      PGAPPNAME: "example",
      PORT: "0",
      DEADLINE: `${deadline}`,
    },
    stdio: ["ignore", "pipe", "inherit"],
  });
  after(() => server.kill());
  const [greeting] = await once(server.stdout, "data");
  return new URL(/http\S+/.exec(String(greeting))?.[0] ?? "");
}

export async function eventually(
  what: string,
  holds: () => boolean | Promise<boolean>,
): Promise<void> {
  const deadline = performance.now() + PATIENCE;
  while (!(await holds())) {
    assert.ok(performance.now() < deadline, `timed out waiting until ${what}`);
    await sleep(20);
  }
}

async function count(query: string, ...values: string[]): Promise<number> {
  return (await pool.query(query, values)).rows.length;
}

/** Signs up behind the example's back, as another server would. */
export async function insertUser(name: string): Promise<void> {
  await pool.query("INSERT INTO users (username) VALUES ($1)", [name]);
}

export function usersNamed(name: string): Promise<number> {
  return count("SELECT FROM users WHERE lower(username) = lower($1)", name);
}

/** Counts the example's connections for which an SQL condition on pg_stat_activity holds. */
export function backends(condition: string): Promise<number> {
  return count(
    `SELECT FROM pg_stat_activity
     WHERE datname = current_database() AND application_name = 'example' AND ${condition}`,
  );
}

export function waitingInserts(): Promise<number> {
  return backends("wait_event_type = 'Lock' AND query LIKE 'INSERT%'");
}

/** Runs a statement in a transaction, which the returned function or the test's end commits. */
export async function begin(
  t: TestContext,
  statement: string,
): Promise<() => Promise<void>> {
  const client = await pool.connect();
  await client.query(`BEGIN; ${statement}`);
  return atLatestAfter(t, async () => {
    await client.query("COMMIT");
    client.release();
  });
}

/** Gives a function that runs `undo` once, and calls it when the test ends. */
export function atLatestAfter(
  t: TestContext,
  undo: () => Promise<unknown>,
): () => Promise<void> {
  let undone: Promise<unknown> | undefined;
  const undoOnce = async () => {
    undone ??= undo();
    await undone;
  };
  t.after(undoOnce);
  return undoOnce;
}
