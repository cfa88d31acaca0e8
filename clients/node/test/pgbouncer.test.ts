// The export and the feed need no session, so transaction pooling serves them.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { startPgBouncer } from "./support/pgbouncer.js";
import {
  createUsers,
  learns,
  numbered,
  readyFilter,
  rebuild,
  signUp,
} from "./support/server.js";

// Whatever a client leaves in a session is gone at its next transaction.
const { via, stop } = await startPgBouncer("server_reset_query_always = 1");
after(stop);

test("a copy of several chunks loads, follows and reloads through PgBouncer", async (t) => {
  await createUsers(numbered("user", 1000), { capacity: 3_000_000 });
  const errors: Error[] = [];
  const filter = await readyFilter(t, {
    via,
    onError: (error) => errors.push(error),
  });
  await signUp("ada");
  await learns(filter, "ada");

  await rebuild();
  await signUp("grace");
  await learns(filter, "grace");
  assert.ok(filter.status.loads > 1);
  assert.deepEqual(errors, []);
});

test("lookups go on when PgBouncer loses their prepared statement", async (t) => {
  await createUsers(numbered("user", 20));
  const filter = await readyFilter(t, { via });
  for (const name of numbered("user", 20)) {
    assert.equal(await filter.maybeTaken(name), true);
  }
});
