// A database that is not yet updated works, and export format 1 stays as it is.

import assert from "node:assert/strict";
import { test } from "node:test";
import pg from "pg";
import {
  createUsers,
  eventually,
  exportedChunks,
  openFilter,
  sql,
} from "./support/server.js";

test("every call works in a database whose extension is still at 1.0.0", async (t) => {
  await sql("DROP DATABASE IF EXISTS not_updated WITH (FORCE)");
  await sql("CREATE DATABASE not_updated");
  const via = { database: "not_updated" };
  const owner = new pg.Client(via);
  await owner.connect();
  t.after(() => owner.end());
  await owner.query(`CREATE EXTENSION username_bloom VERSION '1.0.0';
    CREATE TABLE users (realm int, username text);
    CREATE UNIQUE INDEX users_key ON users (realm, upper(username));
    INSERT INTO users VALUES (7, 'Ada');
    SELECT username_bloom.attach('users_key', capacity => 100000)`);

  const filter = openFilter(t, { via });
  await eventually(
    "the copy answers",
    async () => (await filter.check(7, "bob")).source === "local",
  );
  assert.equal(await filter.maybeTaken(7, "aDa"), true);
  assert.deepEqual(
    await filter.maybeTakenEach([
      [7, "ADA"],
      [8, "ADA"],
    ]),
    [true, false],
  );
  assert.deepEqual(await filter.suggest("ada", { count: 1, otherKeys: [7] }), [
    "ada1",
  ]);

  await owner.query("ALTER TABLE users DISABLE TRIGGER ALL");
  await eventually("the export fails with a reason", () =>
    /is not ready: .*trigger/.test(String(filter.status.error)),
  );
});

test("a client of 1.0.0 can read each header, and serves only what it did", async () => {
  // That client refuses another version or length, and serves a form by this rule.
  const isServed = (form: number) => (form & 1) === 1 && form < 16;
  const forms: [string, number | "opaque"][] = [
    ["username", 1],
    ["lower(username)", 7],
    ["code", 9],
    ["upper(username)", "opaque"],
    ["realm", "opaque"],
    ["username, realm", "opaque"],
    ["lower(username), code", "opaque"],
    ["reverse(username)", "opaque"],
  ];
  for (const [key, expected] of forms) {
    await createUsers([], {
      columns: "realm int, username text, code char(4)",
      key,
    });
    const header = (await exportedChunks())[0] as Buffer;
    const form = header.readUInt32LE(12);
    assert.deepEqual([header.length, header.readUInt32LE(8)], [64, 1]);
    assert.equal(isServed(form) ? form : "opaque", expected, key);
  }
});
