// Headless Chromium, and the steps that the page's tests share.

import assert from "node:assert/strict";
import { after, type TestContext } from "node:test";
import {
  type BrowserContextOptions,
  chromium,
  type Page,
} from "playwright-core";
import { PATIENCE } from "./example.js";

const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(() => browser.close());

/** Tabs are used again, because a new one costs more than most tests. */
const spareTabs: Page[] = [];

export async function openPage(t: TestContext, url: URL): Promise<Page> {
  const page = spareTabs.pop() ?? (await browser.newPage());
  page.setDefaultTimeout(PATIENCE);
  const errors: Error[] = [];
  page.on("pageerror", (error) => errors.push(error));
  t.after(async () => {
    await page.evaluate(() => sessionStorage.clear());
    await page.goto("about:blank");
    await page.unrouteAll({ behavior: "ignoreErrors" });
    await page.context().setOffline(false);
    spareTabs.push(
      page.removeAllListeners("pageerror").removeAllListeners("request"),
    );
    assert.deepEqual(errors, []);
  });
  await page.goto(url.href);
  return page;
}

export const field = (page: Page) =>
  page.getByRole("textbox", { name: "Username" });

export const button = (page: Page) =>
  page.getByRole("button", { name: "Sign up" });

/** A tab in a browser profile of its own, for settings that cannot be undone */
export async function newPage(
  t: TestContext,
  options?: BrowserContextOptions,
): Promise<Page> {
  const page = await browser.newPage(options);
  page.setDefaultTimeout(PATIENCE);
  t.after(() => page.close());
  return page;
}

export const suggestions = (page: Page) =>
  page.getByRole("group").getByRole("button");

/** The verdict has the role "status", and the outcome of a sign-up "alert". */
type Role = "status" | "alert";

export async function text(page: Page, role: Role): Promise<string> {
  return (await page.getByRole(role).textContent()) ?? "";
}

export function says(
  page: Page,
  role: Role,
  hasText: string | RegExp,
): Promise<void> {
  return page.getByRole(role).getByText(hasText).waitFor();
}

export async function enter(
  page: Page,
  name: string,
  verdict: string,
): Promise<void> {
  await field(page).fill(name);
  await says(page, "status", verdict);
}

/** Collects the name in each sign-up that the page sends from now on. */
export function sentSignUps(page: Page): string[] {
  const names: string[] = [];
  page.on("request", (request) => {
    if (request.url().endsWith("/api/signup"))
      names.push(request.postDataJSON().name);
  });
  return names;
}
