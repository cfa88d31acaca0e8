// Behind a migration's lock, the client gives up in time, and piles nothing up.

import assert from "node:assert/strict";
import { after, beforeEach, test } from "node:test";
import pg from "pg";
import { LocalFilter, TimeoutError } from "../src/index.js";
import { startPgBouncer } from "./support/pgbouncer.js";
import { Relay } from "./support/relay.js";
import {
  backendsWait,
  createUsers,
  eventually,
  lockUsers,
  numbered,
  openFilter,
  openWithPool,
  readyFilter,
  sql,
} from "./support/server.js";

/** Longer than any test */
const FOR_EVER = 600_000;

const pooler = await startPgBouncer();
after(pooler.stop);
const ROUTES = { directly: {}, "through PgBouncer": pooler.via };

beforeEach(() => createUsers(numbered("user", 100)));

/** A client that will not poll again during the test */
async function quietFilter(
  ...[t, options]: Parameters<typeof openWithPool>
): Promise<{ filter: LocalFilter; pool: pg.Pool }> {
  const opened = openWithPool(t, { maxLag: FOR_EVER, ...options });
  assert.ok(await opened.filter.waitReady());
  return opened;
}

for (const [route, via] of Object.entries(ROUTES)) {
  test(`${route}: polls, exports and lookups that time out leave no backend`, async (t) => {
    const failures = { polls: 0, exports: 0 };
    const polling = await readyFilter(t, {
      via,
      timeout: 200,
      onError: () => failures.polls++,
    });
    const unlock = await lockUsers(t);
    const loading = openFilter(t, {
      via,
      timeout: 200,
      onError: () => failures.exports++,
    });
    const options = { timeout: 200 };
    await Promise.all(
      [
        loading.check("user1", options),
        loading.maybeTakenEach(["user1"], options),
        loading.maybeTakenEach([[7, "user1"]], options),
        loading.suggest("user1", options),
      ].map((call) => assert.rejects(call, TimeoutError)),
    );
    await eventually(
      "each has timed out again and again",
      () =>
        failures.polls >= 3 &&
        failures.exports >= 3 &&
        polling.status.error instanceof TimeoutError,
    );

    await loading.close();
    await polling.close();
    await backendsWait(0);
    await unlock();
  });

  for (const locked of ["users", "users_rest"]) {
    test(`${route}: every call sees what the holder of a lock on "${locked}" commits`, async (t) => {
      await sql(`DROP TABLE users; CREATE TABLE users (realm int, username text) PARTITION BY LIST (username);
                 CREATE TABLE users_rest PARTITION OF users DEFAULT;
                 CREATE UNIQUE INDEX users_key ON users (username);
                 CREATE UNIQUE INDEX users_pair ON users (realm, username)`);
      const options = { via, lookupTimeout: FOR_EVER };
      const [names, pairs] = [
        openFilter(t, options),
        openFilter(t, { ...options, target: "users_pair" }),
      ];
      // Closed, they leave every name to the database, and no poll waits beside them.
      await Promise.all([names.close(), pairs.close()]);

      const holder = new pg.Client();
      await holder.connect();
      t.after(() => holder.end());
      await holder.query(
        `BEGIN; LOCK ${locked}; INSERT INTO users VALUES (7, 'wren'), (7, 'wren1')`,
      );
      const answers = Promise.all([
        names.maybeTaken("wren"),
        names.check("wren"),
        names.maybeTakenEach(["wren", "lark"]),
        names
          .suggest("wren", { count: 100 })
          .then((free) => free.includes("wren1")),
        pairs.maybeTaken(7, "wren"),
        pairs.maybeTakenEach([
          [7, "wren"],
          [8, "wren"],
        ]),
      ]);
      await backendsWait(6);
      await holder.query("COMMIT");
      assert.deepEqual(await answers, [
        true,
        { taken: true, source: "database" },
        [true, false],
        false,
        true,
        [true, false],
      ]);
    });
  }

  test(`${route}: no setting or transaction is left on a connection`, async (t) => {
    const { filter, pool } = await quietFilter(t, { via: { ...via, max: 1 } });
    const state = `SELECT current_setting('lock_timeout') AS lock, now() = statement_timestamp() AS outside,
                          current_setting('idle_in_transaction_session_timeout') AS idle`;
    const untouched = [{ lock: "0", outside: true, idle: "0" }];
    assert.equal(await filter.maybeTaken("user1"), true);
    assert.deepEqual((await pool.query(state)).rows, untouched);

    await lockUsers(t);
    await assert.rejects(filter.check("user1", { timeout: 100 }), TimeoutError);
    assert.deepEqual((await pool.query(state)).rows, untouched);
  });
}

test("the pool's shorter query_timeout leaves no backend either", async (t) => {
  const via = { query_timeout: 1000 };
  const { filter } = await quietFilter(t, { via, lookupTimeout: FOR_EVER });
  await lockUsers(t);
  await assert.rejects(filter.check("user1"));
  await backendsWait(0);
});

test("lookups of all a pool's filters leave half of it to the application", async (t) => {
  const options = { maxLag: FOR_EVER, lookupTimeout: FOR_EVER };
  const { filter, pool } = await quietFilter(t, options);
  const other = new LocalFilter(pool, { target: "users", ...options });
  assert.ok(await other.waitReady());
  const unlock = await lockUsers(t);
  const answers = numbered("user", 40).map((name, n) =>
    (n % 2 ? filter : other).maybeTaken(name),
  );
  await backendsWait(5);
  assert.deepEqual((await pool.query("SELECT 1 AS one")).rows, [{ one: 1 }]);
  assert.equal(pool.totalCount - pool.idleCount, 5);

  await unlock();
  assert.deepEqual(await Promise.all(answers), Array(40).fill(true));
  await other.close();
});

test("lookupTimeout also ends lookups that are waiting for their turn", async (t) => {
  const { filter } = await quietFilter(t, {
    lookupTimeout: 100,
    maxConnections: 1,
  });
  const unlock = await lockUsers(t);
  const first = filter.maybeTaken("user1", { timeout: FOR_EVER });
  await assert.rejects(filter.maybeTaken("user2"), {
    name: "TimeoutError",
    message: "the database did not answer in 100 ms",
  });
  await unlock();
  assert.equal(await first, true);
  assert.equal(await filter.maybeTaken("user2", { timeout: FOR_EVER }), true);
});

test("aborted lookups reject at once, and still count against the limit", async (t) => {
  const { filter, pool } = await quietFilter(t, {
    lookupTimeout: FOR_EVER,
    maxConnections: 2,
  });
  const unlock = await lockUsers(t);
  const reason = new Error("the visitor typed on");
  for (let round = 1; round <= 6; round++) {
    const typing = new AbortController();
    const { signal } = typing;
    const call =
      round % 2
        ? filter.check("user1", { signal })
        : filter.suggest("user1", { signal });
    await backendsWait(Math.min(round, 2));
    typing.abort(reason);
    await assert.rejects(call, reason);
  }
  assert.equal(pool.totalCount, 2);

  await unlock();
  await eventually("both connections are back", () => pool.idleCount === 2);
  const signal = AbortSignal.abort(reason);
  await assert.rejects(filter.check("ada", { signal }), reason);
  await assert.rejects(filter.maybeTakenEach(["ada"], { signal }), reason);
});

test("loading and polling go ahead of waiting lookups", async (t) => {
  const { filter, pool } = await quietFilter(t, {
    via: { max: 2 },
    lookupTimeout: FOR_EVER,
  });
  const unlock = await lockUsers(t);
  const answers = numbered("user", 10).map((name) => filter.maybeTaken(name));
  const late = new LocalFilter(pool, { target: "users", timeout: FOR_EVER });
  await unlock();
  await answers[1];
  assert.equal(late.status.loads, 1);
  await Promise.all([...answers, late.close()]);
});

test("a lookup on a silent connection times out, and the connection is replaced", async (t) => {
  const relay = await Relay.start(t);
  const { filter, pool } = await quietFilter(t, {
    via: relay.address,
    maxConnections: 1,
  });
  relay.holding = true;
  await eventually("a lookup has used the connection", async () => {
    await assert.rejects(filter.check("user1", { timeout: 200 }), TimeoutError);
    return relay.heldPieces > 0;
  });
  await eventually("the connection is dropped", () => pool.totalCount === 0);
  relay.resumeWithoutHeld();
  assert.equal(await filter.maybeTaken("user1"), true);
});

test("a lookup times out while the application holds the whole pool", async (t) => {
  const { filter, pool } = await quietFilter(t, { via: { max: 1 } });
  const held = await pool.connect();
  await assert.rejects(filter.check("user1", { timeout: 50 }), TimeoutError);
  held.release();
  assert.equal(await filter.maybeTaken("user1"), true);
  assert.equal(pool.idleCount, 1);
});
