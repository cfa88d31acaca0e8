// PgBouncer in transaction mode, in front of the test server.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { after } from "node:test";
import type { PoolConfig } from "pg";
import { eventually, inCheckout } from "./server.js";

/** Runs until the file's tests have ended. */
export async function startPgBouncer(settings = ""): Promise<PoolConfig> {
  const folder = process.env.PGHOST;
  const port = 6432;
  writeFileSync(
    `${folder}/pgbouncer.ini`,
    `[databases]
postgres = host=${folder} port=${process.env.PGPORT} user=postgres
[pgbouncer]
unix_socket_dir = ${folder}
listen_port = ${port}
auth_type = any
pool_mode = transaction
${settings}
`,
  );
  const pooler = spawn(
    inCheckout("test/harness/as-server"),
    ["pgbouncer", `${folder}/pgbouncer.ini`],
    { stdio: "ignore" },
  );
  const exited = once(pooler, "exit");
  after(() => pooler.kill() && exited);
  await eventually("PgBouncer listens", () =>
    existsSync(`${folder}/.s.PGSQL.${port}`),
  );
  return { port };
}
