// The page's verdicts, figures and accessibility, in headless Chromium.

import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import type { Page, Route } from "playwright-core";
import {
  button,
  enter,
  field,
  newPage,
  openPage,
  says,
  suggestions,
  text,
} from "./browser.js";
import {
  eventually,
  insertUser,
  NAMES,
  PATIENCE,
  startExample,
  usersNamed,
} from "./example.js";

const url = await startExample();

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

test("a free name turns to taken when another visitor takes it", async (t) => {
  const page = await openPage(t, url);
  await enter(page, "fleeting", "fleeting is free.");
  await page.waitForResponse(/api\/check/);
  await insertUser("fleeting");
  await says(page, "status", "fleeting is taken.");
  assert.equal(await page.getByRole("cell", { name: "fleeting" }).count(), 2);
});

test("a suggestion that is taken is struck out, and the others stay in place", async (t) => {
  const page = await openPage(t, url);
  await enter(page, "ben", "ben is taken.");
  const places = () =>
    suggestions(page).evaluateAll((all) =>
      all.map((one) => `${one.textContent} ${one.getBoundingClientRect().x}`),
    );
  const before = await places();
  await insertUser(await suggestions(page).first().innerText());
  await suggestions(page).first().and(page.locator(":disabled")).waitFor();
  assert.deepEqual(await places(), before);
  assert.equal(await page.locator("#suggestions :enabled").count(), 4);
});

test('"free" lapses when no reply renews it, long before the deadline', async (t) => {
  const page = await newPage(t);
  await page.clock.install();
  await page.goto(url.href);
  await enter(page, "lapsing", "lapsing is free.");
  const held: Route[] = [];
  await page.route(/api\/check/, (route) => held.push(route));
  await eventually("the page asks again", () => held.length > 0);
  await page.clock.fastForward(PATIENCE + 1000);
  assert.equal(await text(page, "status"), "Checking…");
});

test("a tab that comes back into view drops its verdict at once", async (t) => {
  const page = await openPage(t, url);
  await enter(page, "dormant", "dormant is free.");
  const shown = await page.evaluate(() => {
    document.dispatchEvent(new Event("visibilitychange"));
    return document.getElementById("verdict")?.textContent;
  });
  assert.equal(shown, "Checking…");
});

test("on a phone nothing moves under a double tap, and every control is 44 pixels", async (t) => {
  const viewport = { width: 360, height: 740 };
  const page = await newPage(t, { viewport, hasTouch: true, isMobile: true });
  await page.goto(url.href);
  const place = await button(page).boundingBox();
  await insertUser("M".repeat(30));
  for (const name of ["M".repeat(30), "jo", "priyawrites"]) {
    await enter(page, name, `${name} is taken.`);
    assert.deepEqual(await button(page).boundingBox(), place);
    const sides = await page
      .locator("input, button")
      .evaluateAll((all) =>
        all.flatMap((one) => [
          (one as HTMLElement).offsetWidth,
          (one as HTMLElement).offsetHeight,
        ]),
      );
    assert.ok(Math.min(...sides) >= 44, `${sides}`);
  }

  const last = await suggestions(page).last().innerText();
  const { x = 0, y = 0 } = (await suggestions(page).last().boundingBox()) ?? {};
  await page.touchscreen.tap(x + 20, y + 20);
  await page.touchscreen.tap(x + 20, y + 20);
  await says(page, "status", `${last} is free.`);
  assert.deepEqual(await button(page).boundingBox(), place);
  assert.equal(await usersNamed(last), 0);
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

test("on a slow line nothing of earlier text stays, and its requests are aborted", async (t) => {
  const page = await openPage(t, url);
  await enter(page, "ada", "ada is taken.");
  const held: Route[] = [];
  await page.route(/api\/check\?name=adam/, (route) => held.push(route));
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

test("what was typed before the script arrived outlasts Enter, and is checked", async (t) => {
  const page = await openPage(t, url);
  const held: Route[] = [];
  await page.route(/page\.js/, (route) => held.push(route));
  await page.reload({ waitUntil: "commit" });
  await field(page).fill("ada");
  await field(page).press("Enter");
  await eventually("the script is requested", () => held.length > 0);
  await (held[0] as Route).continue();
  await says(page, "status", "ada is taken.");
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

test("a lost connection withdraws the suggestions, and the focus moves to the box", async (t) => {
  const page = await openPage(t, url);
  await enter(page, "ada", "ada is taken.");
  await page.keyboard.press("Tab");
  assert.equal(await page.locator("#suggestions :focus").count(), 1);
  await page.context().setOffline(true);
  await says(page, "status", "The server is not answering.");
  assert.equal(await page.getByRole("group").count(), 0);
  assert.equal(await page.locator("#name:focus").count(), 1);
});

for (const [colorScheme, width] of [
  ["light", 1100],
  ["dark", 320],
] as const) {
  test(`the ${colorScheme} page passes axe, keeps its button still and fits ${width} pixels`, async (t) => {
    const page = await openPage(t, url);
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 800 });
    const place = await button(page).boundingBox();
    await enter(page, "ada\u202e", "cannot contain");
    assert.deepEqual(await button(page).boundingBox(), place);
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
