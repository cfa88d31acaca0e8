// A name committed more than maxLag ago is never called free.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { beforeEach, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { Relay } from "./support/relay.js";
import {
  answersLocally,
  createUsers,
  eventually,
  learns,
  MAX_LAG,
  numbered,
  openFilter,
  readyFilter,
  rebuild,
  signUp,
  sql,
} from "./support/server.js";

const TAKEN = { taken: true, source: "database" };

beforeEach(() => createUsers(numbered("user", 1000)));

/** Commits a name and lets time pass, with no turn of this event loop. */
function signUpWhileStalled(name: string, milliseconds: number): void {
  execFileSync("psql", [
    "-Xq",
    "-c",
    `INSERT INTO users VALUES ('${name}')`,
    "-c",
    `SELECT pg_sleep(${milliseconds / 1000})`,
  ]);
}

test("while the copy loads, the database answers", async (t) => {
  const filter = openFilter(t);
  assert.equal(filter.status.state, "loading");
  assert.deepEqual(
    await Promise.all([filter.check("user1"), filter.check("ada")]),
    [TAKEN, { taken: false, source: "database" }],
  );
  await answersLocally(filter);
});

test("free names send no query", async (t) => {
  const filter = await readyFilter(t, { maxLag: 600_000 });
  const lookups = () => sql("SELECT lookups::int FROM username_bloom.filters");
  const [before] = (await lookups()) as [number];
  for (const name of numbered("free", 1000))
    assert.equal(await filter.maybeTaken(name), false);
  await filter.maybeTaken("user1");
  const [after] = (await lookups()) as [number];
  assert.ok(
    after - before >= 1 && after - before <= 21,
    `${after - before} lookups on the server`,
  );
});

test("inserts and renames arrive by the feed, without a reload", async (t) => {
  const filter = await readyFilter(t);
  await signUp("ada");
  await sql("UPDATE users SET username = 'grace' WHERE username = 'user1'");
  await learns(filter, "ada");
  await learns(filter, "grace");
  assert.equal(await filter.maybeTaken("user1"), false);
  assert.equal(filter.status.loads, 1);
});

test("a stalled event loop gives no stale answer", async (t) => {
  const filter = await readyFilter(t);
  signUpWhileStalled("ada", MAX_LAG);
  assert.deepEqual(await filter.check("ada"), TAKEN);
});

test("a wall clock that is set back gives no stale answer", async (t) => {
  const filter = await readyFilter(t);
  t.mock.method(Date, "now", () => 0);
  signUpWhileStalled("ada", MAX_LAG);
  assert.deepEqual(await filter.check("ada"), TAKEN);
});

test("a machine's sleep, which the monotonic clock misses, gives no stale answer", async (t) => {
  const filter = await readyFilter(t);
  const fellAsleep = performance.now();
  t.mock.method(performance, "now", () => fellAsleep);
  signUpWhileStalled("ada", MAX_LAG);
  assert.deepEqual(await filter.check("ada"), TAKEN);
});

test("a late reply does not make the copy fresh", async (t) => {
  const relay = await Relay.start(t);
  const filter = await readyFilter(t, { via: relay.address });
  relay.holding = true;
  await eventually("a poll's reply is held", () => relay.heldPieces > 0);
  await signUp("ada");
  await sleep(MAX_LAG);

  const { polls } = filter.status;
  relay.deliverHeld();
  await eventually("the late reply is read", () => filter.status.polls > polls);
  const answer = filter.check("ada");
  relay.resume();
  assert.deepEqual(await answer, TAKEN);
});

test("concurrent sign-ups are never missed, across rebuilds", async (t) => {
  const filter = await readyFilter(t);
  const committed: { name: string; at: number }[] = [];
  let isWriting = true;
  let decidedByCopy = 0;

  async function write(prefix: string): Promise<void> {
    for (let n = 0; isWriting; n++) {
      await signUp(`${prefix}-${n}`);
      committed.push({ name: `${prefix}-${n}`, at: performance.now() });
      await sleep(5);
    }
  }

  // Each name is asked about as soon as the promise covers it.
  async function read(): Promise<void> {
    while (isWriting || committed.length > 0) {
      const oldest = committed[0];
      if (!oldest || performance.now() - oldest.at <= MAX_LAG) {
        await sleep(1);
        continue;
      }
      committed.shift();
      if (filter.status.state === "ready") decidedByCopy++;
      assert.equal(await filter.maybeTaken(oldest.name), true, oldest.name);
    }
  }

  async function rebuildThreeTimes(): Promise<void> {
    for (let round = 0; round < 3; round++) {
      const { loads } = filter.status;
      await rebuild();
      await eventually(
        "the copy is loaded again",
        () => filter.status.loads > loads,
      );
      const goal = decidedByCopy + 200;
      await eventually(
        "the new copy has been tried",
        () => decidedByCopy >= goal,
      );
    }
  }

  const stop = () => {
    isWriting = false;
  };
  await Promise.all([
    ...numbered("writer", 4).map(write),
    read().finally(stop),
    rebuildThreeTimes().finally(stop),
  ]);
  await answersLocally(filter);
});
