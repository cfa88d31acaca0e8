// Serves the example on loopback. The PG* variables name the database, PORT the port,
// and DEADLINE the milliseconds that a connection or a statement may take.

import type { AddressInfo } from "node:net";
import pg from "pg";
import { LocalFilter } from "username-bloom";
import { Accounts } from "./accounts.js";
import { signUpServer } from "./http.js";

const deadline = Number(process.env.DEADLINE ?? 2000);

const pool = new pg.Pool({
  // For a free connection, or a new one
  connectionTimeoutMillis: deadline,
  // PostgreSQL cancels the statement, so that none stays waiting for a lock.
  statement_timeout: deadline,
  // A frozen server cancels nothing, so the driver stops waiting too.
  query_timeout: deadline,
});
const filter = new LocalFilter(pool, {
  target: "users",
  lookupTimeout: deadline,
  onError: (error) => console.error(`local copy: ${error.message}`),
});
await filter.waitReady(10_000);

// The page allows for a connection, a statement and its own line.
const server = signUpServer(new Accounts(pool, filter), 3 * deadline);
server.on("error", (error) => {
  console.error(`${error.message}. Set PORT to a free port, or to 0 for any.`);
  process.exit(1);
});
server.listen(Number(process.env.PORT ?? 8080), "127.0.0.1", () => {
  const { address, port } = server.address() as AddressInfo;
  console.log(`Open http://${address}:${port}/ and press Ctrl-C here to stop.`);
});
