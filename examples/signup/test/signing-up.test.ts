// Signing up on the page, in headless Chromium.

import assert from "node:assert/strict";
import { test } from "node:test";
import type { Page, Route } from "playwright-core";
import {
  button,
  enter,
  field,
  newPage,
  openPage,
  says,
  sentSignUps,
  text,
} from "./browser.js";
import {
  begin,
  eventually,
  insertUser,
  startExample,
  usersNamed,
  waitingInserts,
} from "./example.js";

const url = await startExample();

/** The next sign-up reaches the server, but its reply does not reach the page, nor does any word of it. */
async function signUpAndLoseReply(page: Page, name: string): Promise<void> {
  const lose = async (route: Route) => {
    await route.fetch();
    await route.abort();
  };
  await page.route(/api\/account/, (route) => route.abort());
  await page.route(/api\/signup/, lose, { times: 1 });
  await field(page).fill(name);
  await field(page).press("Enter");
  await says(page, "alert", "The server is not answering.");
  assert.equal(await usersNamed(name), 1);
}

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

test("a lost race is sent once and stays on the page, however it is pressed", async (t) => {
  const page = await openPage(t, url);
  const sent = sentSignUps(page);
  await enter(page, "pipped", "pipped is free.");
  await insertUser("pipped");
  await button(page).dblclick();
  await says(page, "alert", "someone else got pipped first");
  await button(page).click({ force: true });
  await field(page).press("Enter");
  assert.match(await text(page, "alert"), /someone else got pipped first/);
  assert.deepEqual(sent, ["pipped"]);
});

test("a held Enter or a double click is one press, even if the sign-up fails at once", async (t) => {
  const page = await openPage(t, url);
  const sent = sentSignUps(page);
  await page.route(/api\/(signup|account)/, (route) => route.abort());
  await enter(page, "emma", "emma is taken.");
  await page.keyboard.press("Tab");
  // The first takes a suggestion, and the others are repeats.
  for (let n = 0; n < 3; n++) await page.keyboard.down("Enter");
  await page.keyboard.up("Enter");
  assert.equal(await text(page, "alert"), "");

  await button(page).click();
  await says(page, "alert", "is not answering.");
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await says(page, "alert", "is not answering.");
  assert.deepEqual(sent, [await field(page).inputValue()]);
});

test("signing up works, and is retried safely, where storage is denied", async (t) => {
  const page = await newPage(t);
  await page.addInitScript(() =>
    Object.defineProperty(window, "sessionStorage", {
      get: () => {
        throw new DOMException("Access is denied.", "SecurityError");
      },
    }),
  );
  await page.goto(url.href);
  await signUpAndLoseReply(page, "private");
  await field(page).press("Enter");
  await says(page, "alert", "Welcome, private!");
});

test("after a reload, the page says that a sign-up with no reply went through", async (t) => {
  const page = await openPage(t, url);
  await signUpAndLoseReply(page, "reloaded");
  await page.reload();
  await says(page, "alert", "may have gone through");
  await page.unroute(/api\/account/);
  await says(page, "alert", "Welcome, reloaded!");
});

test("or that it has not, and then that it has", async (t) => {
  const page = await openPage(t, url);
  await field(page).fill("belated");
  const unlock = await begin(t, "LOCK users IN SHARE MODE");
  await field(page).press("Enter");
  await eventually(
    "the INSERT waits",
    async () => (await waitingInserts()) > 0,
  );
  await page.reload();
  await says(page, "alert", "Your sign-up has not gone through.");
  await unlock();
  await says(page, "alert", "Welcome, belated!");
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
