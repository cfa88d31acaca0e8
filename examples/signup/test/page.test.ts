// The page, in headless Chromium.

import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import type { Page, Route } from "playwright-core";
import {
  button,
  enter,
  field,
  openPage,
  says,
  sentSignUps,
  text,
} from "./browser.js";
import {
  begin,
  eventually,
  NAMES,
  startExample,
  usersNamed,
  waitingInserts,
} from "./example.js";

const url = await startExample();

/** The next sign-up reaches the server, but its reply does not reach the page. */
async function signUpAndLoseReply(page: Page, name: string): Promise<void> {
  const lose = async (route: Route) => {
    await route.fetch();
    await route.abort();
  };
  await page.route(/api\/signup/, lose, { times: 1 });
  await field(page).fill(name);
  await field(page).press("Enter");
  await says(page, "alert", "The server is not answering.");
  assert.equal(await usersNamed(name), 1);
}

function newestLookup(page: Page): Promise<string> {
  return page.getByRole("row").nth(1).innerText();
}

test("a free name comes from the local copy, a taken one from the database", async (t) => {
  const page = await openPage(t, url);
  await enter(page, "ADA", "ADA is taken.");
  assert.match(await newestLookup(page), /ADA\s+taken\s+database/);

  // Any one name may be a false positive, or meet a copy that is behind.
  for (let n = 0; !/free\s+local copy/.test(await newestLookup(page)); n++) {
    assert.ok(n < 100, "the local copy never answered");
    await enter(page, `unused${n}`, `unused${n} is free.`);
  }

  await enter(page, "zoë", "zoë is free.");
  assert.match(await newestLookup(page), /zoë\s+free\s+database/);
});

test("the live figures follow the filter", async (t) => {
  const page = await openPage(t, url);
  const names = page.locator("#names").filter({ hasText: /\d/ });
  const before = Number((await names.innerText()).replace(",", ""));
  assert.ok(Math.abs(before - NAMES) < 50, `${before} names`);
  await page.getByText("in PostgreSQL: ready · local copy: ready").waitFor();

  await enter(page, "counted", "counted is free.");
  await field(page).press("Enter");
  await names.filter({ hasText: (before + 1).toLocaleString("en") }).waitFor();
});

test("a suggestion can be taken and signed up with the keyboard alone", async (t) => {
  const page = await openPage(t, url);
  await field(page).pressSequentially("grace");
  await says(page, "status", "grace is taken.");
  const suggestions = await page
    .getByRole("group")
    .getByRole("button")
    .allInnerTexts();
  assert.equal(suggestions.length, 5);
  for (const name of suggestions) assert.equal(await usersNamed(name), 0);

  const first = suggestions[0] as string;
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await says(page, "status", `${first} is free.`);
  await page.keyboard.press("Enter");
  await says(page, "alert", `Welcome, ${first}!`);
  assert.equal(await usersNamed(first), 1);
});

test("of two people racing for a name, one wins and the other is offered more", async (t) => {
  const pages = [await openPage(t, url), await openPage(t, url)];
  for (const page of pages)
    await enter(page, "photofinish", "photofinish is free.");

  const outcomes = await Promise.all(
    pages.map(async (page) => {
      await button(page).click();
      await says(page, "alert", "photofinish");
      return page.getByRole("alert").innerText();
    }),
  );
  assert.deepEqual(outcomes.toSorted(), [
    "Sorry, someone else got photofinish first. Pick another name.",
    "Welcome, photofinish! The name is yours.",
  ]);
  const loser = pages[
    outcomes.findIndex((text) => text.startsWith("Sorry"))
  ] as Page;
  await says(loser, "status", "photofinish is taken.");
  assert.equal(await loser.getByRole("group").getByRole("button").count(), 5);
  assert.equal(await usersNamed("photofinish"), 1);
});

test("on a slow line nothing of earlier text stays, and its requests are aborted", async (t) => {
  const page = await openPage(t, url);
  await enter(page, "ada", "ada is taken.");
  const held: Route[] = [];
  await page.route(/api\/check/, (route) => held.push(route));
  for (const [n, letter] of [..."mant"].entries()) {
    await field(page).press(letter);
    assert.equal(await text(page, "status"), "Checking…");
    assert.equal(await page.getByRole("group").count(), 0);
    await eventually("the check is sent", () => held.length > n);
  }

  const newest = held.pop() as Route;
  await eventually("the earlier checks are aborted", () =>
    held.every((route) => route.request().failure()),
  );
  await newest.continue();
  await says(page, "status", "adamant is free.");
});

test("what was typed before the script arrived is checked", async (t) => {
  const page = await openPage(t, url);
  const held: Route[] = [];
  await page.route(/page\.js/, (route) => held.push(route));
  await page.reload({ waitUntil: "commit" });
  await field(page).fill("ada");
  await eventually("the script is requested", () => held.length > 0);
  await (held[0] as Route).continue();
  await says(page, "status", "ada is taken.");
});

test("a sign-up under way shows progress, and its name cannot change", async (t) => {
  const page = await openPage(t, url);
  const sent = sentSignUps(page);
  await enter(page, "patient", "patient is free.");
  const unlock = await begin(t, "LOCK users");
  await field(page).press("Enter");
  await eventually(
    "the INSERT waits",
    async () => (await waitingInserts()) > 0,
  );
  await says(page, "alert", "Signing you up…");
  assert.equal(await button(page).getAttribute("aria-disabled"), "true");
  await page.keyboard.type("2\n");
  assert.equal(await field(page).inputValue(), "patient");

  await unlock();
  await says(page, "alert", "Welcome, patient!");
  assert.deepEqual(sent, ["patient"]);
  await page.keyboard.type("ada");
  await says(page, "status", "ada is taken.");
});

test("the welcome outlasts a double click, quick or slow", async (t) => {
  const page = await openPage(t, url);
  const sent = sentSignUps(page);
  await field(page).fill("twice");
  await button(page).dblclick();
  await says(page, "alert", "Welcome, twice!");
  await button(page).click({ force: true });
  assert.equal(await text(page, "alert"), "Welcome, twice! The name is yours.");

  // The next account has its own token.
  await field(page).fill("thrice");
  await button(page).click();
  await says(page, "alert", "Welcome, thrice!");
  assert.deepEqual(sent, ["twice", "thrice"]);
});

test("a retry after a lost reply is welcomed", async (t) => {
  const page = await openPage(t, url);
  await signUpAndLoseReply(page, "unanswered");
  assert.equal(await text(page, "status"), "");
  await field(page).press("Enter");
  await says(page, "alert", "Welcome, unanswered!");
});

test("a retry under another name, after a reload, is told of the first account", async (t) => {
  const page = await openPage(t, url);
  await signUpAndLoseReply(page, "original");
  await page.reload();
  await field(page).fill("afterthought");
  await field(page).press("Enter");
  await says(
    page,
    "alert",
    "Welcome, original! Your earlier sign-up went through",
  );
  assert.equal(await usersNamed("afterthought"), 0);
});

test("a bad name is told its rule, when typed and when submitted", async (t) => {
  const page = await openPage(t, url);
  for (const [name, rule] of [
    ["x".repeat(17_000), "Use at most 30 characters."],
    ["x".repeat(1100), "Use at most 30 characters."],
    ["ada\ufe0f", "cannot contain an invisible character (U+FE0F)."],
    ["ad\u200ba", "cannot contain a zero-width space (U+200B)."],
  ] as const) {
    await enter(page, name, rule);
    assert.equal(await field(page).getAttribute("aria-invalid"), "true");
    await field(page).press("Enter");
    await says(page, "alert", rule);
  }
});

test("markup in a reply stays text", async (t) => {
  const page = await openPage(t, url);
  const name = "<i>ada</i>";
  const json = { name, taken: true, source: "database", suggestions: [name] };
  await page.route(/api\/(check|signup)/, (route) => route.fulfill({ json }));
  await enter(page, "ada", `${name} is taken.`);
  await field(page).press("Enter");
  await says(page, "alert", name);
  assert.equal(await page.locator("i").count(), 0);
});

test("when suggestions are withdrawn, the focus moves from them to the box", async (t) => {
  const page = await openPage(t, url);
  await enter(page, "ada", "ada is taken.");
  await page.keyboard.press("Tab");
  assert.equal(await page.locator("#suggestions :focus").count(), 1);
  await page.context().setOffline(true);
  await says(page, "status", "The server is not answering.");
  assert.equal(await page.getByRole("group").count(), 0);
  assert.equal(await page.locator("#name:focus").count(), 1);
});

test("a lost connection is reported, and is no verdict on the name", async (t) => {
  const page = await openPage(t, url);
  await enter(page, "offline", "offline is free.");
  await page.context().setOffline(true);
  await enter(page, "offline2", "The server is not answering.");
  assert.doesNotMatch(await page.getByRole("status").innerText(), /free|taken/);
});

for (const [colorScheme, width] of [
  ["light", 1100],
  ["dark", 320],
] as const) {
  test(`the ${colorScheme} page passes axe and fits ${width} pixels`, async (t) => {
    const page = await openPage(t, url);
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    await enter(page, "w".repeat(30), "is free.");
    await enter(page, "ada", "ada is taken.");
    await page.evaluate(axe.source);
    const { violations } = await page.evaluate<axe.AxeResults>("axe.run()");
    assert.deepEqual(
      violations.map(({ id, nodes }) => `${id}: ${nodes[0]?.html}`),
      [],
    );
    assert.equal(
      await page.evaluate(() => document.documentElement.scrollWidth),
      width,
    );
  });
}
