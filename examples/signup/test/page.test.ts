// The page, in headless Chromium.

import assert from "node:assert/strict";
import { after, type TestContext, test } from "node:test";
import axe from "axe-core";
import {
  type BrowserContextOptions,
  chromium,
  type Page,
  type Route,
} from "playwright-core";
import { NAMES, url, usersNamed } from "./example.js";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(() => browser.close());

async function openPage(
  t: TestContext,
  options?: BrowserContextOptions,
): Promise<Page> {
  const page = await browser.newPage(options);
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));
  t.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  await page.goto(url.href);
  return page;
}

const field = (page: Page) => page.getByRole("textbox", { name: "Username" });

function says(
  page: Page,
  role: "status" | "alert",
  hasText: string | RegExp,
): Promise<void> {
  return page.getByRole(role).filter({ hasText }).waitFor();
}

async function enter(page: Page, name: string, verdict: string): Promise<void> {
  await field(page).fill(name);
  await says(page, "status", verdict);
}

function newestLookup(page: Page): Promise<string> {
  return page.getByRole("row").nth(1).innerText();
}

test("a free name comes from the local copy, a taken one from the database", async (t) => {
  const page = await openPage(t);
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
  const page = await openPage(t);
  const names = page.locator("#names").filter({ hasText: /\d/ });
  const before = Number((await names.innerText()).replace(",", ""));
  assert.ok(Math.abs(before - NAMES) < 50, `${before} names`);
  await page.getByText("in PostgreSQL: ready · local copy: ready").waitFor();

  await enter(page, "counted", "counted is free.");
  await field(page).press("Enter");
  await names.filter({ hasText: (before + 1).toLocaleString("en") }).waitFor();
});

test("a suggestion can be taken and signed up with the keyboard alone", async (t) => {
  const page = await openPage(t);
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
  const pages = [await openPage(t), await openPage(t)];
  for (const page of pages)
    await enter(page, "photofinish", "photofinish is free.");

  const outcomes = await Promise.all(
    pages.map(async (page) => {
      await page.getByRole("button", { name: "Sign up" }).click();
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

test("a slow reply never overwrites a newer one", async (t) => {
  const page = await openPage(t);
  const held: Route[] = [];
  await page.route(/name=ada$/, (route) => held.push(route));
  await field(page).fill("ada");
  await enter(page, "adamant", "adamant is free.");

  const finished = page.waitForEvent("requestfinished", (request) =>
    request.url().endsWith("name=ada"),
  );
  await (held[0] as Route).continue();
  await finished;
  // By the end of a later round trip the page has read the slow reply.
  await page.evaluate(async () => (await fetch("api/figures")).json());
  assert.equal(await page.getByRole("status").innerText(), "adamant is free.");
  assert.equal(await page.getByRole("group").count(), 0);
});

test("markup in a name stays text", async (t) => {
  const page = await openPage(t);
  const markup = "<i>ada</i>";
  await enter(page, markup, `“${markup}” cannot be a username`);
  await field(page).press("Enter");
  await says(page, "alert", markup);
  assert.equal(await page.locator("i").count(), 0);
});

test("a lost connection is reported, and is no verdict on the name", async (t) => {
  const page = await openPage(t);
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
    const page = await openPage(t, {
      colorScheme,
      viewport: { width, height: 800 },
    });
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
