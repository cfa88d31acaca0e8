// Nothing in the client ends the application's process, or keeps it from exiting.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { beforeEach, test } from "node:test";
import { promisify } from "node:util";
import { Relay } from "./support/relay.js";
import { createUsers, eventually, lockUsers, sql } from "./support/server.js";

beforeEach(() => createUsers(["ada"]));

/** Rejects unless the program exits by itself, and with status 0. */
function runApplication(
  program: string,
): Promise<{ stdout: string; stderr: string }> {
  const imports = `import pg from "${import.meta.resolve("pg")}";
    import { LocalFilter } from "${import.meta.resolve("../src/index.js")}";`;
  return promisify(execFile)(
    process.execPath,
    ["--input-type=module", "--eval", imports + program],
    { timeout: 30_000 },
  );
}

test("a connection that is ended as the pool hands it over is only reported", async (t) => {
  const relay = await Relay.start(t);
  relay.holding = true;
  let replies = "";
  relay.onReply = (data) => {
    replies += data.toString("latin1");
  };
  const application = runApplication(`
    const pool = new pg.Pool({ ...${JSON.stringify(relay.address)}, application_name: "host" });
    const filter = new LocalFilter(pool, { target: "users", onError: (error) => console.log(error.code) });
    console.log(await filter.waitReady());
    await filter.close();
    await pool.end();`);

  const READY_FOR_QUERY = "Z\0\0\0\x05I";
  await eventually("the backend is ready", () =>
    replies.includes(READY_FOR_QUERY),
  );
  await sql(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'host'",
  );
  await eventually("the backend has said why it ends", () =>
    replies.includes("57P01"),
  );
  relay.deliverHeldTogether();
  relay.resume();
  assert.equal((await application).stdout, "57P01\ntrue\n");
});

for (const kind of ["", "async "]) {
  test(`an ${kind}onError that throws is only warned about`, async () => {
    const { stdout, stderr } = await runApplication(`
      const pool = new pg.Pool();
      const heard = new Set();
      const filter = new LocalFilter(pool, {
        target: "missing",
        onError: ${kind}(error) => { heard.add(error); throw new Error("the logger is broken"); },
      });
      const lost = new Error("an idle connection was lost");
      pool.emit("error", lost);
      while (heard.size < 3) await filter.waitReady(10);
      console.log(heard.has(lost));
      await filter.close();
      await pool.end();`);
    assert.equal(stdout, "true\n");
    assert.match(stderr, /onError threw Error: the logger is broken/);
  });
}

// With no idle timeout, the pool itself would never let go of a connection.
const NEVER_CLOSED = `
  const pool = new pg.Pool({ idleTimeoutMillis: 0 });
  const filter = new LocalFilter(pool, { target: "users", timeout: 200 });`;

test("a process that never closes its filter exits", async () => {
  const { stdout } = await runApplication(`${NEVER_CLOSED}
    console.log(await filter.waitReady(), pool.options.allowExitOnIdle);`);
  assert.equal(stdout, "true false\n");
});

test("so does one whose filter is waiting for a lock", async (t) => {
  await lockUsers(t);
  const { stdout } = await runApplication(`${NEVER_CLOSED}
    process.on("exit", () => console.log(filter.status.state, filter.status.error instanceof Error));`);
  assert.equal(stdout, "loading true\n");
});

test("so does one whose server never answers its attempt to connect", async (t) => {
  const relay = await Relay.start(t);
  relay.holding = true;
  const { stdout } = await runApplication(`
    const pool = new pg.Pool(${JSON.stringify(relay.address)});
    const filter = new LocalFilter(pool, { target: "users", timeout: 100 });
    console.log(await filter.check("ada", { timeout: 100 }).catch((error) => error.name));
    await filter.close();
    await pool.end();
    console.log(pool.options.connectionTimeoutMillis);`);
  assert.equal(stdout, "TimeoutError\nundefined\n");
});

test("a process does not exit while it waits for a lookup", async () => {
  const { stdout } = await runApplication(`
    const filter = new LocalFilter(new pg.Pool({ allowExitOnIdle: true }), { target: "users" });
    await filter.waitReady();
    console.log(await filter.maybeTaken("ada"));`);
  assert.equal(stdout, "true\n");
});
