// The page's behaviour. Whatever was typed or received is shown as text, never as markup.

import type { Figures, SignUp, Verdict } from "../server/accounts.js";

const LOOKUPS_SHOWN = 8;
const FIGURES_INTERVAL = 1000;

type Failure = { error: string };
type Tone = "good" | "bad" | "quiet";

const input = byId("name") as HTMLInputElement;
const lookups: Verdict[] = [];
let newestCheck = 0;
let isSigningUp = false;

function byId(id: string): HTMLElement {
  return document.getElementById(id) as HTMLElement;
}

function element(
  tag: string,
  content: string | Node,
  className = "",
): HTMLElement {
  const created = document.createElement(tag);
  created.className = className;
  created.append(content);
  return created;
}

function say(id: string, text: string, tone: Tone = "quiet"): void {
  byId(id).replaceChildren(text && element("span", text, tone));
}

async function ask<T>(
  path: string,
  options?: RequestInit,
): Promise<T | Failure> {
  try {
    return await (await fetch(path, options)).json();
  } catch {
    return { error: "The server is not answering. Try again." };
  }
}

async function checkName(): Promise<void> {
  const check = ++newestCheck;
  const name = input.value;
  if (name.trim() === "") return showVerdict("", "quiet");

  byId("verdict").ariaBusy = "true";
  const reply = await ask<Verdict>(
    `api/check?${new URLSearchParams({ name })}`,
  );
  // Replies overtake each other: one from the database takes longer.
  if (check !== newestCheck) return;
  if ("error" in reply) return showVerdict(reply.error, "bad");

  showVerdict(
    `${reply.name} is ${reply.taken ? "taken" : "free"}.`,
    reply.taken ? "bad" : "good",
    reply.suggestions,
  );
  lookups.unshift(reply);
  lookups.splice(LOOKUPS_SHOWN);
  byId("lookups").replaceChildren(...lookups.map(lookupRow));
}

function showVerdict(
  text: string,
  tone: Tone,
  suggestions: string[] = [],
): void {
  say("verdict", text, tone);
  byId("verdict").ariaBusy = "false";
  input.ariaInvalid = String(tone === "bad");
  byId("offer").hidden = suggestions.length === 0;
  byId("suggestions").replaceChildren(...suggestions.map(suggestionButton));
}

function suggestionButton(name: string): HTMLElement {
  const button = element("button", name);
  button.setAttribute("type", "button");
  button.addEventListener("click", () => {
    input.value = name;
    input.focus();
    input.dispatchEvent(new Event("input"));
  });
  return button;
}

function lookupRow({ name, taken, source }: Verdict): HTMLElement {
  const from = source === "local" ? "local copy" : "database";
  const row = document.createElement("tr");
  row.append(
    element("td", name),
    element("td", taken ? "taken" : "free"),
    element("td", element("span", from, `badge ${source}`)),
  );
  return row;
}

async function signUp(): Promise<void> {
  if (isSigningUp) return;
  isSigningUp = true;
  const name = input.value;
  const reply = await ask<SignUp>("api/signup", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ name }),
  });
  isSigningUp = false;

  if ("error" in reply) {
    say("outcome", reply.error, "bad");
  } else if (reply.created) {
    say("outcome", `Welcome, ${reply.name}! The name is yours.`, "good");
    if (input.value === name) input.value = "";
  } else {
    say(
      "outcome",
      `Sorry, someone else got ${reply.name} first. Pick another name.`,
      "bad",
    );
  }
  await checkName();
}

function figure(
  value: number | null | undefined,
  unit = "",
  scale = 1,
  digits = 0,
): string {
  if (value === null || value === undefined) return "–";
  return (
    (value * scale).toLocaleString("en", { maximumFractionDigits: digits }) +
    unit
  );
}

/** The next request waits for this reply, so the figures never go backwards. */
async function followFigures(): Promise<void> {
  const reply = await ask<Figures>("api/figures");
  if ("error" in reply) {
    byId("states").textContent = reply.error;
  } else {
    const { filter, copy } = reply;
    const texts = {
      states: `in PostgreSQL: ${filter?.state ?? "detached"} · local copy: ${copy.state}`,
      names: figure(filter?.names),
      size: figure(filter?.sizeBytes, " MB", 1e-6, 1),
      "index-size": figure(filter?.indexBytes, " MB", 1e-6, 1),
      rate: figure(filter?.falsePositiveRate, "%", 100, 2),
      "local-answers": figure(copy.localAnswers),
      "database-answers": figure(copy.databaseAnswers),
    };
    for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
  }
  setTimeout(followFigures, FIGURES_INTERVAL);
}

input.addEventListener("input", async () => {
  say("outcome", "");
  await checkName();
});
byId("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  await signUp();
});
await followFigures();
