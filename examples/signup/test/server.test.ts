// What the example's server accepts and refuses.

import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { test } from "node:test";
import { url, usersNamed } from "./example.js";

function post(body: string, type = "application/json"): Promise<Response> {
  return fetch(`${url}api/signup`, {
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

test("a bad name is refused with its cause, when checking and when signing up", async () => {
  const causes: [string, RegExp][] = [
    ["", /Enter a username/],
    ["x".repeat(31), /at most 30 characters/],
    ["two words", /contains a space/],
    ["a\0b", /contains "\\u0000"/],
    ["x');DROP TABLE users;--", /contains "'"/],
  ];
  for (const [name, cause] of causes) {
    await assertRefused(
      fetch(`${url}api/check?${new URLSearchParams({ name })}`),
      422,
      cause,
    );
    await assertRefused(post(JSON.stringify({ name })), 422, cause);
  }
  await assertRefused(post('{"name": "a\\ud800"}'), 422, /contains "\\ud800"/);
});

test("a bad request is refused with its cause", async () => {
  await assertRefused(post("{"), 400, /not JSON/);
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
