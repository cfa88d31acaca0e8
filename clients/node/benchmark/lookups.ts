// Lookups through the client against the same process's SQL: one at a time, and in a batch.

import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import pg from "pg";
import { LocalFilter } from "../src/index.js";
import { startPgBouncer } from "../test/support/pgbouncer.js";

const NAMES = setting("NAMES", 1_000_000);
const ROUNDS = setting("ROUNDS", 9);
const TURN_MILLISECONDS = 500;
const BATCH = 500;
const PAIRS_PER_ROUND = 20;
const NAMES_IN_A_SHORT_TURN = 100;
const NAMES_IN_ONE_CALL = 10_000;

interface Scenario {
  title: string;
  key: (column: string) => string;
  capacity: number | null;
}

const plain = (column: string) => column;
const lower = (column: string) => `lower(${column})`;
const SCENARIOS: Scenario[] = [
  { title: "Free names", key: plain, capacity: null },
  { title: "Free names, lower()", key: lower, capacity: null },
  {
    title: "Free names, filter at capacity",
    key: plain,
    capacity: NAMES,
  },
];

const pool = new pg.Pool();

function setting(name: string, fallback: number): number {
  const value = Number(process.env[name] || fallback);
  if (Number.isSafeInteger(value) && value > 0) return value;
  console.error(`error: ${name} must be a positive whole number`);
  process.exit(1);
}

function takenNames(length = BATCH): string[] {
  return Array.from({ length }, () => {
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
): Promise<{ lookups: number; microseconds: number }> {
  let lookups = 0;
  let elapsed = 0;
  for (; elapsed < TURN_MILLISECONDS; lookups += BATCH) {
    const names = freeNames();
    const started = performance.now();
    for (const name of names) assert.equal(await lookUp(name), false);
    elapsed += performance.now() - started;
  }
  return { lookups, microseconds: (elapsed * 1000) / lookups };
}

function median(values: number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1] as number;
}

async function attach(
  key: Scenario["key"],
  capacity: number | null,
): Promise<LocalFilter> {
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
  return filter;
}

async function detach(filter: LocalFilter): Promise<void> {
  await filter.close();
  await pool.query(
    "SELECT username_bloom.detach('users_key'); DROP INDEX users_key",
  );
}

/** The median, and the range in brackets */
function formatRatios(ratios: number[]): string {
  const [middle, least, most] = [
    median(ratios),
    Math.min(...ratios),
    Math.max(...ratios),
  ].map((ratio) => ratio.toFixed(ratio < 10 ? 2 : 0));
  return `${middle} (${least} to ${most})`;
}

async function measure({ title, key, capacity }: Scenario): Promise<string[]> {
  const filter = await attach(key, capacity);

  // The SELECT has a connection to itself, so it does not pay for the pool.
  const connection = await pool.connect();
  const text = `SELECT EXISTS (SELECT FROM users WHERE ${key("username")} = ${key("$1")})`;
  const select = async (name: string) =>
    (await connection.query({ name: title, text, values: [name] })).rows[0]
      .exists;

  const rounds = [];
  for (let round = 0; round <= ROUNDS; round++) {
    const sql = await takeTurn(select);
    const before = filter.status;
    const client = await takeTurn((name) => filter.maybeTaken(name));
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
  await detach(filter);

  const ratios = rounds.map(
    ({ sql, client }) => sql.microseconds / client.microseconds,
  );
  return [
    title,
    median(rounds.map(({ sql }) => sql.microseconds)).toFixed(1),
    median(rounds.map(({ client }) => client.microseconds)).toFixed(2),
    formatRatios(ratios),
    median(
      rounds.map(({ client, queries }) => (100 * queries) / client.lookups),
    ).toFixed(2),
  ];
}

/** Microseconds for each of a few taken names */
async function takeShortTurn(
  lookUp: (name: string) => Promise<boolean>,
): Promise<number> {
  const names = takenNames(NAMES_IN_A_SHORT_TURN);
  const started = performance.now();
  for (const name of names) assert.equal(await lookUp(name), true);
  return ((performance.now() - started) * 1000) / names.length;
}

/** Both sides wait for the server, so short turns give them the same share of a busy machine. */
async function measureTaken(
  title: string,
  filter: LocalFilter,
  via: pg.Pool | pg.PoolClient,
  statement?: string,
): Promise<string[]> {
  const text = "SELECT EXISTS (SELECT FROM users WHERE username = $1)";
  const select = async (name: string) =>
    (await via.query(statement ? { name: statement, text } : text, [name]))
      .rows[0].exists;

  const rounds = [];
  for (let round = 0; round <= ROUNDS; round++) {
    const pairs = [];
    while (pairs.length < PAIRS_PER_ROUND) {
      pairs.push({
        sql: await takeShortTurn(select),
        client: await takeShortTurn((name) => filter.maybeTaken(name)),
      });
    }
    const isWarmUp = round === 0;
    if (!isWarmUp) rounds.push(pairs);
  }
  return [
    title,
    median(rounds.flat().map(({ sql }) => sql)).toFixed(1),
    median(rounds.flat().map(({ client }) => client)).toFixed(1),
    formatRatios(
      rounds.map((pairs) => median(pairs.map((p) => p.client / p.sql))),
    ),
  ];
}

async function printTaken(): Promise<void> {
  const filter = await attach(plain, null);
  printRow(await measureTaken("`pool.query`", filter, pool));
  printRow(await measureTaken("`pool.query`, prepared", filter, pool, "taken"));
  const own = await pool.connect();
  printRow(
    await measureTaken("Prepared, on its own connection", filter, own, "taken"),
  );
  own.release();

  const pooler = await startPgBouncer();
  const pooled = new pg.Pool(pooler.via);
  const behind = new LocalFilter(pooled, { target: "users_key" });
  try {
    assert.ok(await behind.waitReady());
    // Alone, the client would always meet the backend that has its statement.
    await takeShortTurn((name) => behind.maybeTaken(name));
    await pooled.query("DEALLOCATE ALL");
    printRow(
      await measureTaken(
        "`pool.query`, both through PgBouncer",
        behind,
        pooled,
      ),
    );
  } finally {
    await behind.close();
    await pooled.end();
    await pooler.stop();
  }
  await detach(filter);
}

const BATCH_BASELINES = {
  "`= ANY`": async (names: string[]) => {
    const { rows } = await pool.query(
      "SELECT username FROM users WHERE username = ANY ($1)",
      [names],
    );
    const taken = new Set(rows.map((row) => row.username));
    return names.map((name) => taken.has(name));
  },
  "`username_maybe_taken_each`": async (names: string[]) =>
    (
      await pool.query(
        "SELECT username_maybe_taken_each('users_key', $1::text[]) AS taken",
        [names],
      )
    ).rows[0].taken,
};

/** Milliseconds for one call with new names, of which every other one is taken */
async function timeBatch(
  lookUp: (names: string[]) => Promise<boolean[]>,
): Promise<number> {
  const names: string[] = [];
  while (names.length < NAMES_IN_ONE_CALL) {
    const free = freeNames();
    names.push(...takenNames().flatMap((name, n) => [name, free[n] as string]));
  }
  const started = performance.now();
  const answers = await lookUp(names);
  const elapsed = performance.now() - started;
  assert.deepEqual(
    answers,
    names.map((_, n) => n % 2 === 0),
  );
  return elapsed;
}

async function measureBatch(
  title: string,
  baseline: (names: string[]) => Promise<boolean[]>,
): Promise<string[]> {
  const filter = await attach(plain, null);
  const rounds = [];
  for (let round = 0; round <= ROUNDS; round++) {
    const sql = await timeBatch(baseline);
    const client = await timeBatch((names) => filter.maybeTakenEach(names));
    const isWarmUp = round === 0;
    if (!isWarmUp) rounds.push({ sql, client });
  }
  assert.ok(filter.status.localAnswers > 0);
  await detach(filter);
  return [
    title,
    median(rounds.map(({ sql }) => sql)).toFixed(1),
    median(rounds.map(({ client }) => client)).toFixed(1),
    formatRatios(rounds.map(({ sql, client }) => sql / client)),
  ];
}

function printHead(columns: string[]): void {
  printRow(columns);
  printRow(columns.map(() => "---"));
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
printHead([
  "Lookups",
  "Prepared SELECT, µs",
  "Client, µs",
  "Times faster (range)",
  "Queries per 100 names",
]);
for (const scenario of SCENARIOS) printRow(await measure(scenario));

console.log("\nTaken names\n");
printHead([
  "The application's SELECT",
  "SELECT, µs",
  "Client, µs",
  "Times as long (range)",
]);
await printTaken();

console.log(`\n${NAMES_IN_ONE_CALL} names in one call, half of them taken\n`);
printHead(["SQL", "SQL, ms", "maybeTakenEach, ms", "Times faster (range)"]);
for (const [title, baseline] of Object.entries(BATCH_BASELINES)) {
  printRow(await measureBatch(title, baseline));
}
await pool.end();
