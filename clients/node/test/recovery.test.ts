// After any failure the database answers, and then the copy does again.

import assert from "node:assert/strict";
import { syncBuiltinESMExports } from "node:module";
import { beforeEach, test } from "node:test";
import timers from "node:timers/promises";
import pg from "pg";
import { Backoff } from "../src/backoff.js";
import {
  CorruptExportError,
  LocalFilter,
  OpaqueKeyError,
} from "../src/index.js";
import { Relay } from "./support/relay.js";
import {
  answersLocally,
  builtOnServer,
  createUsers,
  eventually,
  learns,
  numbered,
  openFilter,
  openWithPool,
  readyFilter,
  rebuild,
  restartServer,
  signUp,
  sql,
} from "./support/server.js";

const CLIENT_BACKENDS =
  "FROM pg_stat_activity WHERE application_name = 'client'";
const MAGIC_IN_HEX = Buffer.from("UBLOOMEX").toString("hex");

/** Only the filter's bits make a reply this long. */
const isBits = (data: Buffer) => data.length > 4096;

beforeEach(() => createUsers(numbered("user", 1000)));

test("a killed connection costs neither the process nor a reload", async (t) => {
  const errors: Error[] = [];
  const filter = await readyFilter(t, {
    onError: (error) => errors.push(error),
  });
  await sql(`SELECT pg_terminate_backend(pid) ${CLIENT_BACKENDS}`);
  await signUp("ada");
  await eventually("the loss is reported", () => errors.length > 0);
  await learns(filter, "ada");
  assert.equal(filter.status.loads, 1);
});

test("a hung connection is replaced", async (t) => {
  const relay = await Relay.start(t);
  const filter = await readyFilter(t, { via: relay.address, timeout: 500 });
  relay.holding = true;
  await signUp("ada");
  await eventually("the poll times out", () =>
    /did not answer/.test(String(filter.status.error)),
  );
  assert.equal(filter.status.state, "behind");
  relay.resumeWithoutHeld();
  await learns(filter, "ada");
});

for (const mode of ["fast", "immediate"] as const) {
  test(`a restart (${mode}) is followed by a reload`, async (t) => {
    const filter = await readyFilter(t);
    restartServer(mode);
    await eventually("the server answers", () =>
      signUp("ada").then(
        () => true,
        () => false,
      ),
    );
    await eventually("the copy is loaded again", () => filter.status.loads > 1);
    await learns(filter, "ada");
  });
}

test("after a long outage the client tries again soon, and reloads at once", async (t) => {
  const relay = await Relay.start(t);
  const filter = await readyFilter(t, { via: relay.address });

  // Notes the pauses that the client asks for, and cuts them short.
  const pauses: number[] = [];
  const { setTimeout: sleep } = timers;
  t.mock.method(
    timers,
    "setTimeout",
    (delay = 0, _?: unknown, options?: object) => {
      const isClient = options !== undefined;
      if (isClient && filter.status.state !== "ready") pauses.push(delay);
      return sleep(Math.min(delay, 10), undefined, options);
    },
  );
  syncBuiltinESMExports();
  t.after(() => {
    t.mock.restoreAll();
    syncBuiltinESMExports();
  });

  relay.refusing = true;
  relay.cut();
  await rebuild();
  const total = (delays: number[]) => delays.reduce((a, b) => a + b, 0);
  await eventually("a minute has passed", () => total(pauses) > 60_000);
  const lastOfOutage = pauses.length - 1;
  relay.refusing = false;
  await answersLocally(filter);

  assert.equal(filter.status.loads, 2);
  assert.ok(Math.max(...pauses) <= 2000, `paused for ${pauses}`);
  assert.ok(total(pauses.slice(lastOfOutage)) < 5000, `paused for ${pauses}`);
});

test("an overrun of the feed is followed by a reload", async (t) => {
  const relay = await Relay.start(t);
  const filter = await readyFilter(t, { via: relay.address });
  relay.holding = true;
  await eventually("a poll's reply is held", () => relay.heldPieces > 0);
  await signUp(...numbered("bulk", 40_000));
  relay.resume();
  await learns(filter, "bulk0");
  await learns(filter, "bulk39999");
  assert.ok(filter.status.loads > 1);
});

test("a name written around the trigger is not called free", async (t) => {
  const filter = await readyFilter(t);
  await sql(
    "ALTER TABLE users DISABLE TRIGGER ALL; INSERT INTO users VALUES ('ada')",
  );
  await eventually(
    "the copy is dropped",
    () => filter.status.state === "loading",
  );
  assert.equal(await filter.maybeTaken("ada"), true);
  await sql("SELECT username_bloom.attach('users_key')");
  await learns(filter, "ada");
});

test("a migration to lower() changes the copy's key form", async (t) => {
  const filter = await readyFilter(t);
  await sql(`DROP INDEX users_key; CREATE UNIQUE INDEX users_key ON users (lower(username));
             SELECT username_bloom.attach('users_key')`);
  await builtOnServer();
  await learns(filter, "USER1");
});

test("an opaque key is reported once, and a better index is noticed", async (t) => {
  await createUsers(["ada"], { key: "reverse(username)" });
  const errors: Error[] = [];
  const { filter, pool } = openWithPool(t, {
    onError: (error) => errors.push(error),
  });
  let attempts = 0;
  pool.on("release", () => attempts++);
  await eventually("the client has looked again", () => attempts >= 3);
  assert.equal(filter.status.state, "opaque");
  assert.ok(filter.status.error instanceof OpaqueKeyError);
  assert.match(filter.status.error.reason, /an expression other than lower/);
  assert.deepEqual(errors.map(String), [String(filter.status.error)]);

  await sql(`DROP INDEX users_key; CREATE UNIQUE INDEX users_key ON users (upper(username));
             SELECT username_bloom.attach('users_key')`);
  await answersLocally(filter);
  assert.equal(filter.status.error, undefined);
  await learns(filter, "ADA");
});

for (const target of ["users", "users_key"]) {
  test(`the error for "${target}" that is not ready has the view's reason`, async (t) => {
    await sql("ALTER TABLE users DISABLE TRIGGER ALL");
    const [reason] = await sql<string>(
      "SELECT reason FROM username_bloom.filters",
    );
    assert.ok(reason);
    const filter = openFilter(t, { target });
    await eventually(
      "the export fails",
      () => filter.status.error !== undefined,
    );
    const error = filter.status.error as pg.DatabaseError & { reason: string };
    assert.deepEqual([error.code, error.reason], ["55000", reason]);
    assert.ok(error.message.endsWith(`is not ready: ${reason}`));
    assert.ok(error.stack?.includes(reason));
  });
}

test("with no filter attached the database answers, and the status says why", async (t) => {
  await sql("SELECT username_bloom.detach('users_key')");
  const filter = openFilter(t);
  await eventually("the export fails", () => filter.status.error !== undefined);
  assert.equal((filter.status.error as pg.DatabaseError).code, "42704");
  assert.equal(await filter.waitReady(10), false);
  assert.deepEqual(await filter.check("user1"), {
    taken: true,
    source: "database",
  });
  await sql("SELECT username_bloom.attach('users_key')");
  await answersLocally(filter);
  assert.equal(filter.status.error, undefined);
});

test("a role that loses SELECT loses the copy's answers too", async (t) => {
  await sql("CREATE ROLE reader LOGIN; GRANT SELECT ON users TO reader");
  t.after(() => sql("DROP ROLE reader"));
  const filter = await readyFilter(t, { via: { user: "reader" } });
  await sql("REVOKE SELECT ON users FROM reader");
  await eventually(
    "the poll is refused",
    () => filter.status.error !== undefined,
  );
  await assert.rejects(filter.maybeTaken("ada"), { code: "42501" });
});

test("an export damaged on the way is rejected, and retried at growing intervals", async (t) => {
  const relay = await Relay.start(t);
  relay.onReply = (data) => {
    if (isBits(data)) data.fill("f", 2000, 2100);
  };
  const failedAt: number[] = [];
  const filter = openFilter(t, {
    via: relay.address,
    onError: () => failedAt.push(performance.now()),
  });
  await eventually("four exports have failed", () => failedAt.length >= 4);
  assert.ok(filter.status.error instanceof CorruptExportError);
  assert.equal(filter.status.loads, 0);
  const [, , third, fourth] = failedAt as [number, number, number, number];
  assert.ok(fourth - third > 190, `retried after ${fourth - third} ms`);

  relay.onReply = () => {};
  await learns(filter, "user1");
});

test("a connection cut during the export leaves no partial copy", async (t) => {
  const relay = await Relay.start(t);
  relay.onReply = (data) => isBits(data) && relay.cut();
  const filter = openFilter(t, { via: relay.address });
  await eventually("the export fails", () => filter.status.error !== undefined);
  assert.equal(filter.status.sizeBytes, 0);
  relay.onReply = () => {};
  await learns(filter, "user1");
});

test("a client that vanishes during the export does not hold up a migration", async (t) => {
  const relay = await Relay.start(t);
  relay.onReply = (data) => {
    relay.holding ||= data.includes(MAGIC_IN_HEX);
  };
  openFilter(t, { via: relay.address, timeout: 500 });
  await eventually("the export has begun", () => relay.holding);
  await assert.doesNotReject(
    sql("SET LOCAL lock_timeout = '20s'; ALTER TABLE users ADD note text"),
  );
});

test("close does not wait for a hung connection, and leaves the pool as it was", {
  timeout: 20_000,
}, async (t) => {
  const relay = await Relay.start(t);
  const pool = new pg.Pool(relay.address);
  const filter = new LocalFilter(pool, { target: "users", timeout: 600_000 });
  await answersLocally(filter);
  relay.holding = true;
  await eventually("a poll's reply is held", () => relay.heldPieces > 0);
  await filter.close();
  relay.resume();

  assert.equal(filter.status.state, "closed");
  assert.equal(pool.listenerCount("error"), 0);
  assert.deepEqual(await filter.check("ada"), {
    taken: false,
    source: "database",
  });
  await pool.end();
});

test("ending the pool stops the client", async () => {
  const pool = new pg.Pool();
  const filter = new LocalFilter(pool, { target: "users" });
  await answersLocally(filter);
  await pool.end();
  await eventually("the copy is freed", () => filter.status.sizeBytes === 0);
  assert.equal(filter.status.state, "closed");
});

test("the delay grows to a limit, and only lasting success resets it", () => {
  const backoff = new Backoff(30_000);
  const delays = Array.from({ length: 20 }, (_, minute) => {
    backoff.succeeded(minute * 60_000);
    return backoff.nextDelay();
  });
  assert.ok((delays[0] as number) <= 100);
  assert.ok(
    delays.slice(10).every((delay) => delay >= 15_000 && delay <= 30_000),
  );

  backoff.succeeded(2_000_000);
  backoff.succeeded(2_030_000);
  assert.ok(backoff.nextDelay() <= 100);
});
