// Batches and suggestions answer as SQL does, in one query at most.

import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import type { LocalFilter } from "../src/index.js";
import { Relay } from "./support/relay.js";
import {
  createUsers,
  insertRows,
  numbered,
  openFilter,
  sql,
} from "./support/server.js";

/** A client that has stopped polling, and a count of the replies to its queries */
async function counted(
  t: TestContext,
): Promise<{ filter: LocalFilter; roundTrips: () => number }> {
  const relay = await Relay.start(t);
  const filter = openFilter(t, { via: relay.address, maxLag: 600_000 });
  assert.ok(await filter.waitReady());
  let replies = "";
  relay.onReply = (data) => {
    replies += data.toString("latin1");
  };
  const READY_FOR_QUERY = "Z\0\0\0\x05";
  return {
    filter,
    roundTrips: () => replies.split(READY_FOR_QUERY).length - 1,
  };
}

test("a batch asks the database once, about what the copy cannot answer", async (t) => {
  const awkward = [
    "",
    "NULL",
    '"',
    "\\",
    "{a,b}",
    " a ",
    "'); --",
    "Zoë",
    "\ud800",
  ];
  const stored = [...numbered("User", 2000), ...awkward];
  await createUsers(stored, { key: "lower(username)" });
  const names = stored.flatMap((name) => [`${name}x`, name.toUpperCase()]);
  const { filter, roundTrips } = await counted(t);

  assert.deepEqual(
    await filter.maybeTakenEach(names),
    await sql(
      `SELECT EXISTS (SELECT FROM users WHERE lower(username) = lower(name))
       FROM unnest($1::text[]) WITH ORDINALITY AS asked (name, n) ORDER BY n`,
      names,
    ),
  );
  assert.equal(roundTrips(), 1);
  const { localAnswers, databaseAnswers } = filter.status;
  assert.ok(localAnswers > 1900, `${localAnswers} local answers`);
  assert.equal(localAnswers + databaseAnswers, names.length);
});

test("a batch that the copy answers sends no query", async (t) => {
  await createUsers([]);
  const { filter, roundTrips } = await counted(t);
  assert.deepEqual(await filter.maybeTakenEach([]), []);
  assert.deepEqual(await filter.maybeTakenEach(["ada", "bob"]), [false, false]);
  assert.equal(roundTrips(), 0);
});

test("a batch of longer keys, which differ in every column, is one query too", async (t) => {
  await createUsers([], {
    columns: "realm int, username text",
    key: "realm, username",
  });
  await insertRows([
    [1, "ada"],
    [2, "bob"],
  ]);
  const { filter, roundTrips } = await counted(t);
  assert.deepEqual(
    await filter.maybeTakenEach([
      [2, "ada"],
      [1, "ada"],
      [null, "bob"],
      [2n, "bob"],
    ]),
    [false, true, false, true],
  );
  assert.equal(roundTrips(), 1);
});

test("suggestions are the server's, and free", async (t) => {
  await createUsers(["ada", ...numbered("ada", 99)]);
  const filter = openFilter(t);
  assert.deepEqual(
    await filter.suggest("ada"),
    await sql("SELECT username_suggest('ada', target => 'users')"),
  );
  assert.deepEqual(await filter.suggest("ada", { count: 2, separators: "." }), [
    "ada99",
    "ada.1",
  ]);
  assert.deepEqual(await filter.suggest("", { count: 2 }), []);
  assert.deepEqual(await filter.suggest('{"a,', { count: 1 }), ['{"a,1']);
});

test("suggestions take the key's other values", async (t) => {
  await createUsers(["ada", "ada1"], {
    columns: "realm int DEFAULT 7, username text",
    key: "realm, username",
  });
  const filter = openFilter(t);
  const inRealm = (realm: number) =>
    filter.suggest("ada", { count: 1, otherKeys: [realm] });
  assert.deepEqual([await inRealm(7), await inRealm(8)], [["ada2"], ["ada1"]]);
});
