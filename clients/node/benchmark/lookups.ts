// Lookups through the client against the same process's prepared SELECT, one at a time.

import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import pg from "pg";
import { LocalFilter } from "../src/index.js";

const NAMES = setting("NAMES", 1_000_000);
const ROUNDS = setting("ROUNDS", 9);
const TURN_MILLISECONDS = 500;
const BATCH = 500;

interface Scenario {
  title: string;
  key: (column: string) => string;
  capacity: number | null;
  taken: boolean;
}

const plain = (column: string) => column;
const lower = (column: string) => `lower(${column})`;
const SCENARIOS: Scenario[] = [
  { title: "Free names", key: plain, capacity: null, taken: false },
  { title: "Free names, lower()", key: lower, capacity: null, taken: false },
  {
    title: "Free names, filter at capacity",
    key: plain,
    capacity: NAMES,
    taken: false,
  },
  { title: "Taken names", key: plain, capacity: null, taken: true },
];

const pool = new pg.Pool();

function setting(name: string, fallback: number): number {
  const value = Number(process.env[name] || fallback);
  if (Number.isSafeInteger(value) && value > 0) return value;
  console.error(`error: ${name} must be a positive whole number`);
  process.exit(1);
}

function takenNames(): string[] {
  return Array.from({ length: BATCH }, () => {
    const number = String(Math.floor(Math.random() * NAMES));
    return `User${createHash("md5").update(number).digest("hex").slice(0, 16)}`;
  });
}

/** They fall all over the index, and no stored name ends in "x". */
function freeNames(): string[] {
  const random = randomBytes(BATCH * 8).toString("hex");
  return Array.from(
    { length: BATCH },
    (_, n) => `User${random.slice(n * 16, n * 16 + 15)}x`,
  );
}

async function takeTurn(
  lookUp: (name: string) => Promise<boolean>,
  taken: boolean,
): Promise<{ lookups: number; microseconds: number }> {
  let lookups = 0;
  let elapsed = 0;
  for (; elapsed < TURN_MILLISECONDS; lookups += BATCH) {
    const names = taken ? takenNames() : freeNames();
    const started = performance.now();
    for (const name of names) assert.equal(await lookUp(name), taken);
    elapsed += performance.now() - started;
  }
  return { lookups, microseconds: (elapsed * 1000) / lookups };
}

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] as number;
}

async function measure({
  title,
  key,
  capacity,
  taken,
}: Scenario): Promise<string[]> {
  await pool.query(
    `CREATE UNIQUE INDEX users_key ON users (${key("username")})`,
  );
  await pool.query(
    "SELECT username_bloom.attach('users_key', capacity => $1)",
    [capacity],
  );
  await pool.query("SELECT username_bloom.wait_ready('users_key', '10 min')");
  const filter = new LocalFilter(pool, { target: "users_key" });
  assert.ok(await filter.waitReady());

  // The SELECT has a connection to itself, so it does not pay for the pool.
  const connection = await pool.connect();
  const text = `SELECT EXISTS (SELECT FROM users WHERE ${key("username")} = ${key("$1")})`;
  const select = async (name: string) =>
    (await connection.query({ name: title, text, values: [name] })).rows[0]
      .exists;

  const rounds = [];
  for (let round = 0; round <= ROUNDS; round++) {
    const sql = await takeTurn(select, taken);
    const before = filter.status;
    const client = await takeTurn((name) => filter.maybeTaken(name), taken);
    const after = filter.status;
    const queries =
      after.databaseAnswers +
      after.polls -
      before.databaseAnswers -
      before.polls;
    const isWarmUp = round === 0;
    if (!isWarmUp) rounds.push({ sql, client, queries });
  }

  connection.release();
  await filter.close();
  await pool.query(
    "SELECT username_bloom.detach('users_key'); DROP INDEX users_key",
  );

  const ratios = rounds.map(
    ({ sql, client }) => sql.microseconds / client.microseconds,
  );
  const [middle, least, most] = [
    median(ratios),
    Math.min(...ratios),
    Math.max(...ratios),
  ].map((ratio) => ratio.toFixed(ratio < 10 ? 2 : 0));
  return [
    title,
    median(rounds.map(({ sql }) => sql.microseconds)).toFixed(1),
    median(rounds.map(({ client }) => client.microseconds)).toFixed(2),
    `${middle} (${least} to ${most})`,
    median(
      rounds.map(({ client, queries }) => (100 * queries) / client.lookups),
    ).toFixed(2),
  ];
}

function printRow(cells: string[]): void {
  console.log(`| ${cells.join(" | ")} |`);
}

await pool.query(
  "CREATE EXTENSION username_bloom; CREATE TABLE users (username text NOT NULL)",
);
await pool.query(
  "INSERT INTO users SELECT 'User' || left(md5(n::text), 16) FROM generate_series(0, $1 - 1) n",
  [NAMES],
);
await pool.query("VACUUM ANALYZE users");
await pool.query("CHECKPOINT");

console.log(
  `${NAMES} names, Node.js ${process.version}, Unix socket, medians of ${ROUNDS} alternating rounds\n`,
);
const columns = [
  "Lookups",
  "Prepared SELECT, µs",
  "Client, µs",
  "Times faster (range)",
  "Queries per 100 names",
];
printRow(columns);
printRow(columns.map(() => "---"));
for (const scenario of SCENARIOS) printRow(await measure(scenario));
await pool.end();
