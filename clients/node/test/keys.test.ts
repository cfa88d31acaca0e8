// Whatever the index's shape, the client answers as plain SQL does.

import assert from "node:assert/strict";
import { test } from "node:test";
import pg from "pg";
import { keyEncoder, OpaqueKeyError } from "../src/key-form.js";
import {
  createUsers,
  numbered,
  openFilter,
  readyFilter,
  signUp,
  sql,
  type Table,
} from "./support/server.js";

/** Long enough that a busy machine sends no lookup to the database */
const maxLag = 600_000;

const KELVIN_SIGN = "\u212a";
const STORED = [
  "Ada",
  "bob",
  "pad  ",
  "",
  " ",
  "tab\t",
  "IVY",
  "ırmak",
  "İpek",
  "ÉLAN",
  "straße",
  "ΟΔΟΣ",
  `${KELVIN_SIGN}ate`,
  "名前",
  "🦉",
  "x'); DROP TABLE users; --",
  "\\x00",
  "{a,b}",
  "L".repeat(70),
];
const ASKED = [...STORED, ...numbered("Free", 20), "Ünused"].flatMap((name) => [
  name,
  name.toLowerCase(),
  name.toUpperCase(),
  name.trimEnd(),
  `${name} `,
  name.normalize("NFD"),
]);

await sql("CREATE EXTENSION citext");
const [hasIcu] = await sql(
  "SELECT EXISTS (SELECT FROM pg_collation WHERE collname = 'en-x-icu')",
);
if (hasIcu) {
  await sql(`CREATE COLLATION caseless
               (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`);
}

interface Shape extends Table {
  matches: string;
  local: "all names" | "ASCII names" | "nothing";
}

const caseUnder =
  (change: string) =>
  (collation: string, local: Shape["local"]): Shape => ({
    columns: `username text COLLATE "${collation}"`,
    key: `${change}(username)`,
    matches: `${change}(username) = ${change}($1::text COLLATE "${collation}")`,
    local,
  });
const lowerUnder = caseUnder("lower");
const upperUnder = caseUnder("upper");

const SHAPES: Record<string, Shape> = {
  text: { matches: "username = $1", local: "all names" },
  varchar: {
    columns: "username varchar(80)",
    matches: "username = $1",
    local: "all names",
  },
  "char(n)": {
    columns: "username char(80)",
    matches: "username = $1",
    local: "all names",
  },
  "a partial index": {
    where: "username <> 'bob'",
    matches: "username = $1 AND username <> 'bob'",
    local: "all names",
  },
  "lower()": lowerUnder("default", "ASCII names"),
  "lower() under C": lowerUnder("C", "ASCII names"),
  "lower() under English ICU": lowerUnder("en-x-icu", "ASCII names"),
  "lower() under Turkish ICU": lowerUnder("tr-x-icu", "nothing"),
  "upper()": upperUnder("default", "ASCII names"),
  "upper() under C": upperUnder("C", "ASCII names"),
  "upper() under English ICU": upperUnder("en-x-icu", "ASCII names"),
  "upper() under Turkish ICU": upperUnder("tr-x-icu", "nothing"),
  citext: {
    columns: "username citext",
    matches: "username = $1",
    local: "nothing",
  },
  name: {
    columns: "username name",
    matches: "username = $1::text::name",
    local: "nothing",
  },
  "a nondeterministic ICU collation": {
    columns: "username text COLLATE caseless",
    matches: "username = $1",
    local: "nothing",
  },
  "another expression": {
    key: "reverse(username)",
    matches: "reverse(username) = reverse($1)",
    local: "nothing",
  },
};

for (const [title, shape] of Object.entries(SHAPES)) {
  test(`${title}: answers equal SQL's, and the copy serves ${shape.local}`, async (t) => {
    if (title.includes("ICU") && !hasIcu)
      return t.skip("the server has no ICU");
    await createUsers(STORED, shape);
    const filter = openFilter(t, { maxLag });
    await filter.waitReady();
    assert.equal(
      filter.status.state,
      shape.local === "nothing" ? "opaque" : "ready",
    );

    const local: string[] = [];
    for (const name of ASKED) {
      const { taken, source } = await filter.check(name);
      const [expected] = await sql(
        `SELECT EXISTS (SELECT FROM users WHERE ${shape.matches})`,
        name,
      );
      assert.equal(taken, expected, JSON.stringify(name));
      if (source === "local") local.push(name);
    }
    assert.equal(
      local.some((name) => name.startsWith("Free")),
      shape.local !== "nothing",
    );
    assert.equal(
      local.some((name) => /\P{ASCII}/u.test(name)),
      shape.local === "all names",
    );
  });
}

test("an opaque key of several columns goes to the database", async (t) => {
  await createUsers(["ada"], {
    columns: "realm int DEFAULT 7, username text, domain text",
    key: "realm, lower(username), coalesce(domain, '')",
  });
  const filter = openFilter(t);
  assert.equal(await filter.waitReady(), false);
  assert.deepEqual(await filter.check(7, "ADA", null), {
    taken: true,
    source: "database",
  });
  assert.equal(await filter.maybeTaken(8n, "ada", null), false);
  assert.equal(await filter.maybeTaken(7, "ada", "elsewhere"), false);
  assert.equal(filter.status.sizeBytes, 0);
});

test("too many values are the database's error, not a local answer", async (t) => {
  await createUsers([]);
  const filter = await readyFilter(t, { maxLag });
  await assert.rejects(filter.maybeTaken("ada", "extra"), pg.DatabaseError);
});

test("a lone surrogate goes to the database, as an INSERT would send it", async (t) => {
  await createUsers(["a\ud800"]);
  const filter = await readyFilter(t, { maxLag });
  assert.deepEqual(await filter.check("a\ud800"), {
    taken: true,
    source: "database",
  });
  assert.deepEqual(await filter.check("b\udc00"), {
    taken: false,
    source: "database",
  });
});

test("NUL and values that are no key are refused by name", async (t) => {
  await createUsers([]);
  const filter = await readyFilter(t, { maxLag });
  await assert.rejects(filter.maybeTaken("a\0b"), /cannot contain NUL/);
  await assert.rejects(filter.maybeTaken(), /a name is required/);
  await assert.rejects(filter.maybeTaken(null), /a name is required/);
  for (const value of [undefined, ["ada"], {}, 1.5, true]) {
    await assert.rejects(
      filter.maybeTaken(value as string),
      /strings, integers and nulls/,
    );
  }
});

test("markTaken shows this process its own sign-up before the next poll", async (t) => {
  await createUsers([], { key: "lower(username)" });
  const filter = await readyFilter(t, { maxLag });
  await signUp("Ada");
  assert.deepEqual(await filter.check("ADA"), {
    taken: false,
    source: "local",
  });
  filter.markTaken("Ada");
  assert.equal(await filter.maybeTaken("ADA"), true);
});

test("a key form with an unknown bit or kind of column is opaque", () => {
  for (const form of [0, 1 | 16, 1 | 32, 0x101, 16, 0x114, 0x910, 0x1010]) {
    assert.throws(() => keyEncoder(form), OpaqueKeyError, String(form));
  }
});
