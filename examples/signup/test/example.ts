// The example's server, over a database of its own in the cluster that `check` starts.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import pg from "pg";

export const NAMES = 5000;

const inExample = (path: string) =>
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

const server = spawn(process.execPath, [inExample("dist/server/main.js")], {
  env: { ...process.env, PORT: "0" },
  stdio: ["ignore", "pipe", "inherit"],
});
const pool = new pg.Pool();
after(async () => {
  server.kill();
  await pool.end();
});

const [greeting] = await once(server.stdout, "data");
export const url = new URL(/http\S+/.exec(String(greeting))?.[0] ?? "");

export async function usersNamed(name: string): Promise<number | null> {
  return (
    await pool.query("SELECT FROM users WHERE lower(username) = lower($1)", [
      name,
    ])
  ).rowCount;
}
