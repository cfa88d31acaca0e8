// Serves the example on loopback. The PG* variables name the database, and PORT the port.

import type { AddressInfo } from "node:net";
import pg from "pg";
import { LocalFilter } from "username-bloom";
import { Accounts } from "./accounts.js";
import { signUpServer } from "./http.js";

const pool = new pg.Pool({ connectionTimeoutMillis: 5000 });
const filter = new LocalFilter(pool, {
  target: "users",
  onError: (error) => console.error(`local copy: ${error.message}`),
});
await filter.waitReady(10_000);

const server = signUpServer(new Accounts(pool, filter));
server.on("error", (error) => {
  console.error(`${error.message}. Set PORT to a free port, or to 0 for any.`);
  process.exit(1);
});
server.listen(Number(process.env.PORT ?? 8080), "127.0.0.1", () => {
  const { address, port } = server.address() as AddressInfo;
  console.log(`Open http://${address}:${port}/ and press Ctrl-C here to stop.`);
});
