// The example while its database is locked, frozen or stopped.
//
// The deadline is short, so on a busy machine any request may fail. The page
// repeats a check by itself, and these tests repeat a sign-up.

import assert from "node:assert/strict";
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { promisify } from "node:util";
import type { Page } from "playwright-core";
import { enter, field, openPage, says, sentSignUps, text } from "./browser.js";
import {
  atLatestAfter,
  backends,
  begin,
  eventually,
  inExample,
  PATIENCE,
  startExample,
  usersNamed,
  waitingInserts,
} from "./example.js";

const url = await startExample(500);

/** Starts an outage, and gives the function that ends it. */
type Outage = (t: TestContext) => Promise<() => Promise<void>>;

const locked: Outage = (t) => begin(t, "LOCK users");

const stopped: Outage = async (t) => {
  const control = (action: string) =>
    promisify(execFile)(inExample("../../test/harness/as-server"), [
      "pg_ctl",
      action,
      `--log=${process.env.PGLOG}`,
    ]);
  await control("stop");
  return atLatestAfter(t, () => control("start"));
};

/** The shell resumes the cluster when its input closes, so also if this process dies. */
const frozen: Outage = async (t) => {
  const pidFile = readFileSync(`${process.env.PGDATA}/postmaster.pid`, "utf8");
  const script = `
    kill -STOP $0
    children=$(cat /proc/$0/task/$0/children)
    kill -STOP $children
    echo frozen; read _
    kill -CONT $0 $children`;
  const shell = spawn("sh", ["-c", script, `${Number.parseInt(pidFile, 10)}`], {
    detached: true,
    stdio: ["pipe", "pipe", "inherit"],
  });
  await once(shell.stdout, "data");
  return atLatestAfter(t, () => {
    shell.stdin.end();
    return once(shell, "exit");
  });
};

/** With idle connections, the limit on connecting does not come into play. */
function warmPool(): Promise<void> {
  return eventually("the pool has idle connections", async () => {
    const check = async () => (await fetch(`${url}api/check?name=ada`)).json();
    await Promise.all(Array.from({ length: 5 }, check));
    return (await backends("state = 'idle'")) >= 3;
  });
}

async function submit(page: Page): Promise<string> {
  await field(page).press("Enter");
  await says(page, "alert", /Welcome|Sorry|gone through/);
  return text(page, "alert");
}

for (const [state, outage] of Object.entries({ locked, frozen, stopped })) {
  test(`typing while the database is ${state} drops the verdict, and the page recovers alone`, async (t) => {
    const page = await openPage(t, url);
    await enter(page, "ad", "ad is free.");
    await warmPool();
    const end = await outage(t);
    await field(page).press("a");
    assert.doesNotMatch(await text(page, "status"), /free/);
    await says(page, "status", "is not answering.");
    assert.equal(await field(page).getAttribute("aria-invalid"), "false");

    await end();
    await says(page, "status", "ada is taken.");
  });
}

test('"free" is withdrawn while the table stays locked', async (t) => {
  const page = await openPage(t, url);
  await enter(page, "unlocked", "unlocked is free.");
  const end = await locked(t);
  await says(page, "status", "is not answering.");
  await end();
  await says(page, "status", "unlocked is free.");
});

test("after a sign-up fails in an outage, its outcome and the verdict return alone", async (t) => {
  const page = await openPage(t, url);
  await enter(page, "unlucky", "unlucky is free.");
  const end = await stopped(t);
  assert.match(await submit(page), /may have gone through/);
  await end();
  await says(page, "alert", "Your sign-up has not gone through.");
  await says(page, "status", "unlucky is free.");
  assert.equal(await usersNamed("unlucky"), 0);
});

for (const [state, outage] of Object.entries({ frozen, stopped })) {
  test(`"free" and "ready" are withdrawn while the database is ${state}`, async (t) => {
    const page = await openPage(t, url);
    const ready = page.getByText("in PostgreSQL: ready");
    await enter(page, "vacant", "vacant is free.");
    await ready.waitFor();
    await warmPool();
    const end = await outage(t);
    await says(page, "status", "is not answering.");
    await ready.waitFor({ state: "detached" });
    assert.equal(await page.locator("#names").innerText(), "–");

    await end();
    await says(page, "status", "vacant is free.");
    await ready.waitFor();
  });
}

for (const [state, outage] of Object.entries({ locked, frozen })) {
  test(`two sign-ups while the database is ${state} are both answered, and make one account`, async (t) => {
    const page = await openPage(t, url);
    const sent = sentSignUps(page);
    const names = [`${state}-first`, `${state}-second`];
    await warmPool();
    const end = await outage(t);
    for (const name of names) {
      await field(page).fill(name);
      assert.match(await submit(page), /not answering.*may have gone through/);
    }

    await end();
    await eventually("a retry is welcomed", async () =>
      /Welcome/.test(await submit(page)),
    );
    assert.deepEqual(sent.slice(0, 2), names);
    const welcome = await text(page, "alert");
    const rows = await Promise.all(names.map(usersNamed));
    assert.deepEqual(rows.toSorted(), [0, 1]);
    assert.ok(welcome.includes(`${names[rows.indexOf(1)]}!`), welcome);
  });
}

for (const [state, outage] of Object.entries({ locked, frozen })) {
  test(`the server gives up on a ${state} database`, async (t) => {
    await warmPool();
    await outage(t);
    const signal = AbortSignal.timeout(PATIENCE);
    const replies = await Promise.all([
      fetch(`${url}api/check?name=ada`, { signal }),
      fetch(`${url}api/signup`, {
        method: "POST",
        headers: { "Content-Type": "application/json" },
        body: JSON.stringify({ name: `${state}-impatient` }),
        signal,
      }),
    ]);
    for (const reply of replies) {
      assert.equal(reply.status, 503);
      assert.match((await reply.json()).error, /database is not answering/);
    }
    if (outage === locked) {
      await eventually(
        "no INSERT waits",
        async () => !(await waitingInserts()),
      );
    }
  });
}

test("a line that goes silent is reported, and the page recovers alone", async (t) => {
  const page = await openPage(t, url);
  let isSilent = true;
  await page.route(/api/, (route) => isSilent || route.continue());
  await enter(page, "unheard", "The server is not answering.");
  isSilent = false;
  await says(page, "status", "unheard is free.");
});
