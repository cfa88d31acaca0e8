// Random keys of several columns: the client answers as SQL does, and the copy serves.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { type TestContext, test } from "node:test";
import pg from "pg";
import { type KeyValue, OpaqueKeyError } from "../src/index.js";
import {
  createUsers,
  eventually,
  insertRows,
  openFilter,
  sql,
} from "./support/server.js";

const SEED = process.env.SEED ?? "1";
const INDEXES = 12;
const ROWS = 150;

/** Long enough that a busy machine sends no lookup to the database */
const maxLag = 600_000;

let draws = 0;
const randomBytes = () =>
  createHash("md5").update(`${SEED} ${draws++}`).digest();
const below = (bound: number) => randomBytes().readUInt32LE() % bound;
const pick = <T>(items: readonly T[]) => items[below(items.length)] as T;
const times = <T>(count: number, make: () => T) =>
  Array.from({ length: count }, make);

interface Column {
  type: string;
  /** The type that a value is compared as, if it is another */
  cast?: string;
  key?: string;
  draw(): KeyValue;
  /** The same value or a near one, as an application might write it */
  respell(value: KeyValue): KeyValue;
}

const ASCII = [..."aAiIkKsSzZ09@[`{ \t'\"\\,\x01\x7f"];
const BEYOND_ASCII = [..."éÉßẞıİſ\u212aΣςǆ\u0301\u00a0名🦉", "\ud800"];

function string(type: string, key?: string, cast?: string): Column {
  const character = () => pick(below(25) === 0 ? BEYOND_ASCII : ASCII);
  return {
    type,
    key,
    cast,
    draw: () => times(below(7), character).join(""),
    respell: (value) => {
      const text = String(value);
      const others = [text.toLowerCase(), text.toUpperCase(), `${text} `];
      return pick([...times(6, () => text), ...others]);
    },
  };
}

function integer(type: string, bits: number): Column {
  const top = 2n ** BigInt(bits - 1);
  return {
    type,
    draw: () =>
      below(4) === 0
        ? pick([0n, -1n, 255n, 256n, top - 1n, -top])
        : BigInt.asIntN(1 + below(bits), randomBytes().readBigInt64LE()),
    respell: (value) => {
      const number = Number.isSafeInteger(Number(value))
        ? Number(value)
        : value;
      const padded = String(value).replace(/\d/, "0$&");
      return pick([
        value,
        value,
        number,
        number,
        `${value}`,
        ` ${value}`,
        padded,
      ]);
    },
  };
}

const COLUMNS: Column[] = [
  string("text"),
  string("varchar(20)", undefined, "text"),
  string("char(20)", undefined, "bpchar"),
  string("text", "lower"),
  string("varchar(20)", "upper", "text"),
  string('text COLLATE "C"', "upper", 'text COLLATE "C"'),
  integer("smallint", 16),
  integer("integer", 32),
  integer("bigint", 64),
  integer("account_id", 64),
  {
    type: "uuid",
    draw: () =>
      randomBytes()
        .toString("hex")
        .replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-"),
    respell: (value) => {
      const text = String(value);
      const others = [text.replaceAll("-", ""), `{${text}}`];
      return pick([text, text, text, text.toUpperCase(), ...others]);
    },
  },
];

await sql(
  `DROP DOMAIN IF EXISTS account_id CASCADE; CREATE DOMAIN account_id AS bigint`,
);

/** Whether a row has each key, by SQL that knows of no filter */
function takenInSql(columns: Column[], keys: KeyValue[][]): Promise<boolean[]> {
  const matches = columns.map(
    ({ key = "", type, cast = type }, n) =>
      `${key}(c${n}) IS NOT DISTINCT FROM ${key}(v${n}::${cast})`,
  );
  return sql(
    `SELECT (SELECT count(*) FROM users WHERE ${matches.join(" AND ")}) > 0
     FROM unnest(${columns.map((_, n) => `$${n + 1}::text[]`)})
     WITH ORDINALITY AS asked (${columns.map((_, n) => `v${n}`)}, n) ORDER BY n`,
    ...columns.map((_, n) => keys.map((key) => key[n])),
  );
}

async function compare(t: TestContext, columns: Column[]): Promise<void> {
  const draw = () => columns.map((column) => column.draw());
  const drawWithNulls = () =>
    draw().map((value) =>
      columns.length > 1 && below(40) === 0 ? null : value,
    );
  await createUsers([], {
    columns: columns.map(({ type }, n) => `c${n} ${type}`).join(),
    key: columns.map(({ key }, n) => (key ? `${key}(c${n})` : `c${n}`)).join(),
    capacity: 10_000,
  });
  const rows = times(ROWS, drawWithNulls);
  await insertRows(rows);
  const filter = openFilter(t, { maxLag });
  assert.ok(await filter.waitReady(), String(filter.status.error));

  const respelled = (row: KeyValue[]) =>
    row.map((value, n) =>
      value === null ? null : (columns[n] as Column).respell(value),
    );
  const keys = [
    ...rows,
    ...rows.map(respelled),
    ...rows.map(respelled),
    ...times(ROWS, draw),
  ];
  const expected = await takenInSql(columns, keys);
  assert.deepEqual(await filter.maybeTakenEach(keys), expected);
  assert.ok(expected.filter(Boolean).length > ROWS);
  assert.ok(filter.status.localAnswers > ROWS / 4, "the copy hardly answered");
}

test(`each kind of column alone (seed ${SEED})`, async (t) => {
  for (const column of COLUMNS) {
    await t.test(`${column.key ?? ""}(${column.type})`, (t) =>
      compare(t, [column]),
    );
  }
});

test(`two to six columns (seed ${SEED})`, async (t) => {
  for (let n = 0; n < INDEXES; n++) {
    const columns = times(2 + (n % 5), () => pick(COLUMNS));
    const title = columns.map(({ key = "", type }) => `${key}(${type})`);
    await t.test(title.join(" "), (t) => compare(t, columns));
  }
});

test("a realm and upper(): the copy answers, and follows the feed and markTaken", async (t) => {
  await createUsers(["Ada"], {
    columns: "realm text DEFAULT 'r', username text",
    key: "realm, upper(username)",
    capacity: 100_000,
  });
  const filter = openFilter(t, { maxLag });
  const following = openFilter(t);
  assert.ok((await filter.waitReady()) && (await following.waitReady()));
  assert.deepEqual(await filter.check("r", "aDa"), {
    taken: true,
    source: "database",
  });

  await insertRows([["s", "Bob"]]);
  assert.deepEqual(await filter.check("s", "bOb"), {
    taken: false,
    source: "local",
  });
  filter.markTaken("s", "Bob");
  assert.equal(await filter.maybeTaken("s", "bOb"), true);
  await eventually(
    "a ready copy has the key",
    async () =>
      following.status.state === "ready" && following.maybeTaken("s", "bOb"),
  );
  assert.equal(following.status.loads, 1);
});

test("a value whose bytes are in doubt goes to the database", async (t) => {
  await createUsers([], {
    columns: "id smallint, tenant uuid, username text",
    key: "id, tenant, upper(username)",
  });
  const filter = openFilter(t, { maxLag });
  assert.ok(await filter.waitReady());
  const tenant = "00112233-4455-6677-8899-aabbccddeeff";
  const key: KeyValue[] = [-32768, tenant, "ada"];
  const sourceWith = async (n: number, value: KeyValue) =>
    (await filter.check(...key.with(n, value))).source;

  assert.equal(await sourceWith(0, "32767"), "local");
  const doubtful = [
    [null, "+1", "01", "-0", "1 ", "1\n"],
    [null, `{${tenant}}`, tenant.replaceAll("-", "")],
    [null, 7, "straße", "\u017f", "\ud800"],
  ];
  for (const [n, values] of doubtful.entries()) {
    for (const value of values) {
      assert.equal(await sourceWith(n, value), "database", String(value));
    }
  }
  for (const value of [32768, -32769, 2n ** 64n, "1.0", "1e3", ""]) {
    await assert.rejects(sourceWith(0, value), pg.DatabaseError);
  }
  await assert.rejects(sourceWith(1, `${tenant}\n`), pg.DatabaseError);
  await assert.rejects(filter.check(1, tenant), /needs 3 values/);
});

test("in a LATIN1 database the copy answers only for ASCII", async (t) => {
  await sql("DROP DATABASE IF EXISTS latin WITH (FORCE)");
  await sql(
    "CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0",
  );
  const via = { database: "latin" };
  const owner = new pg.Client(via);
  await owner.connect();
  await owner.query(`CREATE EXTENSION username_bloom;
    CREATE TABLE users (realm int, username text, CONSTRAINT users_key UNIQUE (realm, username));
    INSERT INTO users VALUES (7, 'zoë'), (7, 'ada');
    SELECT username_bloom.attach('users_key', capacity => 100000)`);
  await owner.end();

  const filter = openFilter(t, { via, maxLag });
  assert.ok(await filter.waitReady());
  const keys = ["zoë", "ada", "noël", "bob"].map((name) => [7, name]);
  assert.deepEqual(await filter.maybeTakenEach(keys), [
    true,
    true,
    false,
    false,
  ]);
  assert.equal(filter.status.localAnswers, 1);
});

test("an opaque key's reason names the column and the cause", async (t) => {
  const cases: [string, RegExp][] = [
    ["a, reverse(username)", /column 2 of the index is not a column, or lower/],
    ["lower(username), username", /column 2 of the index .* repeats a column/],
    [
      "amount, username",
      /column 1 of the index can be equal to a value with other bytes/,
    ],
    ["a, username, born", /column 3 of the index is not of type text/],
    ["a, b, c, d, e, f, username", /more than 6 columns/],
    ["reverse(username)", /an expression other than lower/],
  ];
  for (const [key, reason] of cases) {
    await createUsers([], {
      columns: `username text, amount numeric, born date, ${[..."abcdef"].map((name) => `${name} int`)}`,
      key,
    });
    const filter = openFilter(t);
    assert.equal(await filter.waitReady(), false);
    assert.ok(filter.status.error instanceof OpaqueKeyError);
    assert.match(filter.status.error.reason, reason);
    await filter.close();
  }
});
