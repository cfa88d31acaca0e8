// Shows the state of each question. Whatever was typed or received is text, never markup.

import type { Figures, SignUp, Verdict } from "../server/accounts.js";
import type { State } from "./question.js";

const LOOKUPS_SHOWN = 8;

type Message = [text: string, tone?: "good" | "bad" | "pending"];

export const form = byId("form");
export const input = byId("name") as HTMLInputElement;
const offer = byId("offer");

/** The newest row of the table, which asking again does not repeat */
let listed = "";

export function showVerdict(state: State<Verdict>): void {
  const verdict = state.is === "answered" ? state.value : undefined;
  say("verdict", verdictMessage(state));
  input.ariaInvalid = String(state.is === "refused" || !!verdict?.taken);
  showSuggestions(verdict?.suggestions ?? []);
  if (verdict) listLookup(verdict);
}

/** One that has been taken is struck out in its place, so that the others do not move. */
function showSuggestions(names: string[]): void {
  const buttons = [...offer.querySelectorAll("button")];
  const kept = buttons.filter((button) => names.includes(button.value));
  for (const button of buttons) {
    const isGone = !kept.includes(button);
    if (isGone && button === document.activeElement) {
      input.focus({ preventScroll: true });
    }
    button.disabled = isGone;
  }
  offer.hidden = names.length === 0;
  if (kept.length === 0) {
    byId("suggestions").replaceChildren(...names.map(suggestionButton));
  }
}

function verdictMessage(state: State<Verdict>): Message {
  switch (state.is) {
    case "idle":
      return [""];
    case "waiting":
      return ["Checking…", "pending"];
    case "refused":
      return [state.reason, "bad"];
    case "failed":
      return [`${state.reason} Still trying…`, "bad"];
    case "answered":
      return state.value.taken
        ? [`${state.value.name} is taken.`, "bad"]
        : [`${state.value.name} is free.`, "good"];
  }
}

/** Not during a sign-up, nor over its answer: a second press may land on either. */
export function canSubmit(state: State<SignUp>): boolean {
  return state.is !== "waiting" && state.is !== "answered";
}

export function showSignUp(state: State<SignUp>): void {
  say("outcome", signUpMessage(state));
  // With "disabled", the box and the button would lose the focus.
  input.readOnly = state.is === "waiting";
  byId("submit").ariaDisabled = String(!canSubmit(state));
}

function signUpMessage(state: State<SignUp>): Message {
  switch (state.is) {
    case "idle":
      return [""];
    case "waiting":
      return ["Signing you up…", "pending"];
    case "refused":
      return [state.reason, "bad"];
    case "failed":
      return [
        `${state.reason} Your sign-up may have gone through; it is safe to try again.`,
        "bad",
      ];
    case "answered": {
      const { name, created, earlier } = state.value;
      if (!created) {
        return [
          `Sorry, someone else got ${name} first. Pick another name.`,
          "bad",
        ];
      }
      return earlier
        ? [
            `Welcome, ${name}! Your earlier sign-up went through, so that is your name.`,
            "good",
          ]
        : [`Welcome, ${name}! The name is yours.`, "good"];
    }
  }
}

export function showFigures(state: State<Figures>): void {
  const { filter, copy } = state.is === "answered" ? state.value : {};
  const texts = {
    states:
      "reason" in state
        ? state.reason
        : `in PostgreSQL: ${filter?.state ?? "detached"} · local copy: ${copy?.state}`,
    names: figure(filter?.names),
    size: figure(filter?.sizeBytes, " MB", 1e-6, 1),
    "index-size": figure(filter?.indexBytes, " MB", 1e-6, 1),
    rate: figure(filter?.falsePositiveRate, "%", 100, 2),
    "local-answers": figure(copy?.localAnswers),
    "database-answers": figure(copy?.databaseAnswers),
  };
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
}

function figure(
  value?: number | null,
  unit = "",
  scale = 1,
  digits = 0,
): string {
  if (value === null || value === undefined) return "–";
  const options = { maximumFractionDigits: digits };
  return (value * scale).toLocaleString("en", options) + unit;
}

function suggestionButton(name: string): HTMLElement {
  const button = element("button", name);
  Object.assign(button, { type: "button", value: name });
  button.addEventListener("click", () => {
    input.value = name;
    input.focus({ preventScroll: true });
    input.dispatchEvent(new Event("input"));
  });
  return button;
}

function listLookup({ name, taken, source }: Verdict): void {
  if (listed === `${name} ${taken}`) return;
  listed = `${name} ${taken}`;
  const from = source === "local" ? "local copy" : "database";
  const lookups = byId("lookups") as HTMLTableSectionElement;
  lookups.querySelector("#no-lookups")?.remove();
  lookups
    .insertRow(0)
    .append(
      element("td", name),
      element("td", taken ? "taken" : "free"),
      element("td", element("span", from, `badge ${source}`)),
    );
  lookups.rows[LOOKUPS_SHOWN]?.remove();
}

/** Leaves an unchanged message alone, or a screen reader would repeat it. */
function say(id: string, [text, tone]: Message): void {
  if (byId(id).textContent === text) return;
  byId(id).replaceChildren(text && element("span", text, tone));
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

function byId(id: string): HTMLElement {
  return document.getElementById(id) as HTMLElement;
}
