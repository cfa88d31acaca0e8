// PgBouncer in transaction mode, in front of the throwaway server.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import type { PoolConfig } from "pg";

const AS_SERVER = new URL(
  "../../../../../test/harness/as-server",
  import.meta.url,
);

export async function startPgBouncer(
  settings = "",
): Promise<{ via: PoolConfig; stop: () => Promise<unknown> }> {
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
    fileURLToPath(AS_SERVER),
    ["pgbouncer", `${folder}/pgbouncer.ini`],
    { stdio: "ignore" },
  );
  const exited = once(pooler, "exit");
  while (!existsSync(`${folder}/.s.PGSQL.${port}`)) {
    assert.equal(pooler.exitCode, null, "PgBouncer did not start");
    await sleep(10);
  }
  return {
    via: { port },
    stop: () => {
      pooler.kill();
      return exited;
    },
  };
}
