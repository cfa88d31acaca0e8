// A bad option is refused with its name, and with what is wrong with it.

import assert from "node:assert/strict";
import { test } from "node:test";
import pg from "pg";
import { LocalFilter } from "../src/index.js";
import { createUsers, readyFilter } from "./support/server.js";

const construct = (options: object) => () =>
  new LocalFilter(new pg.Pool(), { target: "users", ...options });

test("an option of the wrong type is a TypeError that names both types", () => {
  const cases: [object, string][] = [
    [{ target: 7 }, "target must be a string, not a value of type number"],
    [{ maxLag: "1000" }, "maxLag must be a number, not a value of type string"],
    [{ timeout: null }, "timeout must be a number, not a value of type null"],
    [
      { lookupTimeout: 5n },
      "lookupTimeout must be a number, not a value of type bigint",
    ],
    [
      { maxConnections: [2] },
      "maxConnections must be a number, not a value of type array",
    ],
    [
      { onError: "log" },
      "onError must be a function, not a value of type string",
    ],
  ];
  for (const [options, message] of cases) {
    assert.throws(construct(options), { name: "TypeError", message });
  }
  assert.throws(
    () => new LocalFilter(new pg.Pool(), "users" as never),
    /the options must be an object, not a value of type string/,
  );
  for (const pool of [undefined, new pg.Client()]) {
    assert.throws(
      () => new LocalFilter(pool as never, { target: "users" }),
      /pool must be a pg.Pool/,
    );
  }
});

test("an option out of its range is refused", () => {
  assert.throws(construct({ target: "" }), /target must be the name of/);
  assert.throws(construct({ maxConnections: 1.5 }), /must be a whole number/);
  for (const option of [
    "maxLag",
    "timeout",
    "lookupTimeout",
    "maxConnections",
  ]) {
    for (const value of [
      0,
      -1,
      Number.NaN,
      Number.POSITIVE_INFINITY,
      2 ** 53,
    ]) {
      assert.throws(construct({ [option]: value }), {
        name: "RangeError",
        message: new RegExp(`^${option} must be`),
      });
    }
  }
  assert.throws(construct({ timeout: 2 ** 31 }), RangeError);
});

test("a call's bad arguments are refused, even if the copy could answer", async (t) => {
  await createUsers([]);
  const filter = await readyFilter(t, { maxLag: 600_000 });
  const cases: [Promise<unknown>, RegExp][] = [
    [
      filter.check("ada", { timeout: "1" as never }),
      /timeout must be a number/,
    ],
    [filter.check("ada", { timeout: 0 }), /timeout must be from 1/],
    [
      filter.check("ada", { signal: {} as never }),
      /signal must be an AbortSignal/,
    ],
    [filter.check("ada", { timout: 1 } as never), /no option "timout"/],
    [filter.maybeTakenEach("ada" as never), /names must be an array/],
    [filter.maybeTakenEach(["ada", null]), /a name is required/],
    [filter.maybeTakenEach(Array(2)), /strings, integers and nulls/],
    [filter.maybeTakenEach(["a\0"]), /cannot contain NUL/],
    [filter.maybeTakenEach(["ada", [7, "ada"]]), /the same number of values/],
    [filter.suggest(7 as never), /name must be a string/],
    [filter.suggest("a\0"), /cannot contain NUL/],
    [filter.suggest("ada", 3 as never), /the options must be an object/],
    [filter.suggest("ada", { count: "3" as never }), /count must be a number/],
    [
      filter.suggest("ada", { otherKeys: 7 as never }),
      /otherKeys must be an array/,
    ],
    [filter.waitReady("1s" as never), /timeout must be a number/],
  ];
  await Promise.all(
    cases.map(([call, message]) => assert.rejects(call, message)),
  );
});
