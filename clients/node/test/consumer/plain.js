const { Pool } = require("pg");
const { LocalFilter } = require("username-bloom");

/** Asks about a taken name and a free one. */
async function checkNames() {
  const pool = new Pool();
  const filter = new LocalFilter(pool, { target: "users", maxLag: 600_000 });
  await filter.waitReady();
  const options = { signal: AbortSignal.timeout(60_000) };
  const answers = [
    await filter.check("ada", options),
    await filter.check("bob"),
  ];
  await filter.close();
  await pool.end();
  return answers;
}

module.exports = { checkNames };
if (require.main === module) {
  checkNames().then(
    (answers) => console.log(JSON.stringify(answers)),
    console.error,
  );
}
