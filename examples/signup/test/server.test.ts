// What the example's server accepts and refuses.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { get } from "node:http";
import { test } from "node:test";
import { brokenRule, normalName } from "../server/names.js";
import {
  begin,
  eventually,
  startExample,
  usersNamed,
  waitingInserts,
} from "./example.js";

const url = await startExample();

function post(
  body: string,
  type = "application/json",
  route = "signup",
): Promise<Response> {
  return fetch(`${url}api/${route}`, {
    method: "POST",
    headers: { "Content-Type": type },
    body,
  });
}

async function assertRefused(
  reply: Promise<Response>,
  status: number,
  cause: RegExp,
): Promise<void> {
  const response = await reply;
  assert.equal(response.status, status);
  assert.match((await response.json()).error, cause);
}

test("it listens on loopback, and only under a loopback name", async () => {
  assert.equal(url.hostname, "127.0.0.1");
  const [response] = await once(
    get(url, { headers: { Host: "elsewhere.invalid" } }),
    "response",
  );
  response.resume();
  assert.equal(response.statusCode, 403);
});

test("of twenty sign-ups for one name, exactly one wins", async () => {
  const names = Array.from({ length: 20 }, (_, n) =>
    n % 2 ? "contested" : "CONTESTED",
  );
  const replies = await Promise.all(
    names.map((name) => post(JSON.stringify({ name }))),
  );
  assert.deepEqual(replies.map((reply) => reply.status).sort(), [
    201,
    ...Array(19).fill(409),
  ]);
  assert.equal(await usersNamed("contested"), 1);
});

test("a name is taken as soon as its sign-up is answered", async () => {
  await post('{"name": " Newcomer\\r\\n"}');
  const verdict = await (await fetch(`${url}api/check?name=newcomer`)).json();
  assert.equal(verdict.taken, true);
});

test("a retry is recognised by its token, and by nothing else", async () => {
  const token = randomUUID();
  const signUp = async (name: string, token?: string) =>
    (await post(JSON.stringify({ name, token }))).json();
  const own = { name: "mine", created: true, earlier: true };
  assert.deepEqual(await signUp("mine", token), { ...own, earlier: false });
  for (const name of ["mine", "MINE", "another", "ada"]) {
    assert.deepEqual(await signUp(name, token), own);
  }
  assert.equal(await usersNamed("another"), 0);

  // The row of "ada" has no token.
  for (const name of ["mine", "ada"]) {
    assert.equal((await signUp(name, randomUUID())).created, false);
    assert.equal((await signUp(name)).created, false);
  }
});

test("a retry is recognised while the first attempt has yet to commit", async (t) => {
  const token = randomUUID();
  const commit = await begin(
    t,
    `INSERT INTO users (username, signup_token) VALUES ('overtaken', '${token}')`,
  );
  const retry = post(JSON.stringify({ name: "overtaken", token }));
  await eventually("the retry waits", async () => (await waitingInserts()) > 0);
  await commit();
  assert.equal((await retry).status, 201);
});

test("names with accents, and in other scripts, are accepted", async () => {
  for (const name of [
    "zoe\u0308",
    "q\u0323\u0307",
    "प्रिया",
    "민준",
    "نور",
    "𠮷".repeat(30),
  ]) {
    assert.equal((await post(JSON.stringify({ name }))).status, 201, name);
    assert.equal(await usersNamed(name.normalize()), 1);
  }
});

test("no character that Unicode calls ignorable passes the rules", () => {
  const ignorable = Array.from({ length: 0x110000 }, (_, n) =>
    String.fromCodePoint(n),
  ).filter((character) => /\p{Default_Ignorable_Code_Point}/u.test(character));
  assert.ok(ignorable.length > 4000);
  for (const character of ignorable) {
    const rule = brokenRule(normalName(`ad${character}a`));
    assert.match(rule ?? "", /contain an? [a-z -]+ \(U\+\w+\)\.$/);
  }
});

test("a bad name is refused with its cause, when checking and when signing up", async () => {
  const causes: [string, RegExp][] = [
    ["", /Enter a username/],
    ["x".repeat(31), /at most 30 characters/],
    ["two words", /contain a space\./],
    ["a\0b", /contain a control character \(U\+0000\)/],
    ["x');DROP TABLE users;--", /contain “'”\./],
    ["ada\ufe0f", /an invisible character/],
    ["ada\u034f", /an invisible character/],
    ["ada\u3164", /an invisible character/],
    ["\ufe0f", /an invisible character \(U\+FE0F\)/],
    ["\u034f", /an invisible character \(U\+034F\)/],
    ["\u3164", /an invisible character \(U\+3164\)/],
    ["\u0301ada", /an accent without a letter \(U\+0301\)/],
    ["ada.\u0301", /an accent without a letter/],
    ["ada\u200b", /a zero-width space/],
    ["ada\u00ad", /a soft hyphen/],
    ["ada\u202e", /an invisible text direction mark \(U\+202E\)/],
    ["ad\u00a0a", /a no-break space/],
    ["ad\u2003a", /a space \(U\+2003\)/],
    ["ad\ta", /a tab/],
    ["ad\na", /a line break/],
    ["...", /at least one letter or digit/],
    ["-", /at least one letter or digit/],
    ["_.-", /at least one letter or digit/],
    ["ada\u{16fe4}", /a blank or a filler \(U\+16FE4\)/],
    ["\u{13441}", /a blank or a filler \(U\+13441\)/],
    ["ada\u{13442}", /a blank or a filler/],
    ["ada\u2d7f", /a blank or a filler/],
  ];
  for (const [name, cause] of causes) {
    await assertRefused(
      fetch(`${url}api/check?${new URLSearchParams({ name })}`),
      422,
      cause,
    );
    await assertRefused(post(JSON.stringify({ name })), 422, cause);
  }
  await assertRefused(
    post('{"name": "a\\ud800"}'),
    422,
    /an unknown character \(U\+D800\)/,
  );
});

test("a bad request is refused with its cause", async () => {
  await assertRefused(post("{"), 400, /not JSON/);
  await assertRefused(post('{"name": "bo", "token": ""}'), 422, /UUID/);
  await assertRefused(post('{"token": 7}', undefined, "account"), 422, /UUID/);
  await assertRefused(
    fetch(`${url}api/check?name=ada&offered=%00`),
    422,
    /control/,
  );
  await assertRefused(post("null"), 422, /Enter a username/);
  await assertRefused(post('{"name": ["ada"]}'), 422, /Enter a username/);
  await assertRefused(
    post('{"name": "formal"}', "text/plain"),
    415,
    /application\/json/,
  );
  await assertRefused(
    post(`{"name": "bulky"${" ".repeat(5000)}}`),
    413,
    /at most 1024 bytes/,
  );
  await assertRefused(fetch(`${url}schema.sql`), 404, /no such page/);
});
