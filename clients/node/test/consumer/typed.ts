import { Pool } from "pg";
import { type Answer, LocalFilter } from "username-bloom";

async function checkNames(): Promise<Answer[]> {
  const pool = new Pool();
  const filter = new LocalFilter(pool, { target: "users", maxLag: 600_000 });
  // @ts-expect-error: this compiles only if the package's types were not found.
  await filter.waitReady("soon").catch(() => filter.waitReady());
  const options = { signal: AbortSignal.timeout(60_000) };
  const answers = [
    await filter.check("ada", options),
    await filter.check("bob"),
  ];
  await filter.close();
  await pool.end();
  return answers;
}

checkNames().then(
  (answers) => console.log(JSON.stringify(answers)),
  console.error,
);
