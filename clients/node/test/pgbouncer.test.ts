// The export and the feed need no session, so transaction pooling serves them.

import assert from "node:assert/strict";
import { test } from "node:test";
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
const via = await startPgBouncer("server_reset_query_always = 1");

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
