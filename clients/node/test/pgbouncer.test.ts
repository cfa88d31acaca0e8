// The export and the feed need no session, so transaction pooling serves them.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { type TestContext, test } from "node:test";
import type { PoolConfig } from "pg";
import {
  createUsers,
  eventually,
  inCheckout,
  learns,
  numbered,
  readyFilter,
  rebuild,
  signUp,
} from "./support/server.js";

async function startPgBouncer(t: TestContext): Promise<PoolConfig> {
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
; Whatever a client leaves in a session is gone at its next transaction.
server_reset_query_always = 1
`,
  );
  const pooler = spawn(
    inCheckout("test/harness/as-server"),
    ["pgbouncer", `${folder}/pgbouncer.ini`],
    { stdio: "ignore" },
  );
  t.after(() => pooler.kill());
  await eventually("PgBouncer listens", () =>
    existsSync(`${folder}/.s.PGSQL.${port}`),
  );
  return { port };
}

test("a copy of several chunks loads, follows and reloads through PgBouncer", async (t) => {
  await createUsers(numbered("user", 1000), { capacity: 3_000_000 });
  const errors: Error[] = [];
  const via = await startPgBouncer(t);
  const filter = await readyFilter(t, {
    via,
    onError: (error) => errors.push(error),
  });
  await signUp("ada");
  await learns(filter, "ada");

  await rebuild();
  await signUp("grace");
  await learns(filter, "grace");
  assert.ok(filter.status.loads > 1);
  assert.deepEqual(errors, []);
});
