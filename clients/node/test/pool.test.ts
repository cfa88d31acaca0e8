// The client leaves the application's pool as it found it, and gets its share of it.

import assert from "node:assert/strict";
import { before, type TestContext, test } from "node:test";
import pg from "pg";
import { LocalFilter, TimeoutError } from "../src/index.js";
import { Relay } from "./support/relay.js";
import { createUsers, eventually, numbered } from "./support/server.js";

const PATIENT = { timeout: 30_000 };

before(() => createUsers(["ada"]));

/** A filter that does not poll, on a pool whose options cannot be changed */
async function open(
  t: TestContext,
  config: pg.PoolConfig = {},
): Promise<{ filter: LocalFilter; pool: pg.Pool; relay: Relay }> {
  const relay = await Relay.start(t);
  const pool = new pg.Pool({ ...relay.address, ...config });
  Object.freeze(pool.options);
  const filter = new LocalFilter(pool, { target: "users", maxLag: 600_000 });
  assert.ok(await filter.waitReady(PATIENT.timeout));
  await filter.close();
  pool.on("error", () => {}); // The relay is cut before the pool ends.
  t.after(() => pool.end());
  return { filter, pool, relay };
}

function timeOut(filter: LocalFilter, count: number): Promise<unknown> {
  return Promise.all(
    numbered("user", count).map((name) =>
      assert.rejects(filter.check(name, { timeout: 200 }), TimeoutError),
    ),
  );
}

async function assertLeftAsFound(pool: pg.Pool, relay: Relay): Promise<void> {
  await eventually(
    "no attempt to connect is left",
    () => pool.totalCount === pool.idleCount && pool.waitingCount === 0,
  );
  assert.equal(pool.listenerCount("release") + pool.listenerCount("remove"), 0);
  relay.resumeWithoutHeld();
  assert.deepEqual((await pool.query("SELECT 1 AS one")).rows, [{ one: 1 }]);
}

test("a silent server leaves no attempt to connect in the pool", async (t) => {
  const { filter, pool, relay } = await open(t);
  relay.holding = true;
  await timeOut(filter, 20);
  await assertLeftAsFound(pool, relay);
  assert.equal(await filter.maybeTaken("ada", PATIENT), true);
});

test("nor when a full pool gets room while lookups wait for it", async (t) => {
  const { filter, pool, relay } = await open(t, { max: 4 });
  const held = await Promise.all([1, 2, 3, 4].map(() => pool.connect()));
  relay.holding = true;
  const lookups = timeOut(filter, 4);
  for (const client of held) client.release(true);
  await lookups;
  await eventually("the lookups try to connect", () => relay.heldPieces > 0);
  await assertLeftAsFound(pool, relay);
});

test("the application's own attempt to connect is left alone", async (t) => {
  const { filter, pool, relay } = await open(t);
  relay.holding = true;
  const lookups = timeOut(filter, 5);
  const own = pool.query("SELECT 1 AS one");
  await lookups;
  await eventually("only that one is left", () => pool.totalCount === 1);
  relay.resume();
  assert.deepEqual((await own).rows, [{ one: 1 }]);
});

test("attempts that a pool's long connectionTimeoutMillis keeps fill only half of it", async (t) => {
  const { filter, pool, relay } = await open(t, {
    max: 2,
    connectionTimeoutMillis: 600_000,
  });
  (await pool.connect()).release(true);
  relay.holding = true;
  await timeOut(filter, 1);
  // This one outlasts the first one's deadline, and the second of grace after it.
  await assert.rejects(filter.check("ada", { timeout: 1300 }), TimeoutError);
  assert.equal(pool.totalCount, 1);
  relay.resume();
  assert.equal(await filter.maybeTaken("ada", PATIENT), true);
});

for (const maxUses of [Number.POSITIVE_INFINITY, 3]) {
  test(`lookups and a busy application take turns, with maxUses ${maxUses}`, async (t) => {
    const { filter, pool } = await open(t, { max: 1, maxUses });
    let queries = 0;
    let isBusy = true;
    const application = numbered("task", 4).map(async () => {
      for (; isBusy; queries++) await pool.query("SELECT");
    });
    const answers = await Promise.allSettled(
      Array.from({ length: 5 }, () => filter.maybeTaken("ada", PATIENT)),
    );
    isBusy = false;
    assert.deepEqual(
      answers,
      Array(5).fill({ status: "fulfilled", value: true }),
    );
    assert.ok(queries >= 5, `${queries} queries`);
    await Promise.all(application);
  });
}

test("a lookup is prepared once, and goes on if the application discards it", async (t) => {
  const { filter, pool } = await open(t, { max: 1 });
  await filter.maybeTaken("ada", PATIENT);
  await filter.maybeTaken("bob", PATIENT);
  const { rows } = await pool.query(
    "SELECT (generic_plans + custom_plans)::int AS runs FROM pg_prepared_statements",
  );
  assert.deepEqual(rows, [{ runs: 2 }]);
  await pool.query("DISCARD ALL");
  assert.equal(await filter.maybeTaken("ada", PATIENT), true);
});
