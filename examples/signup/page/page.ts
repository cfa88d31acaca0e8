// The page's behaviour. Its whole state is that of three questions to the server.

import { brokenRule, normalName } from "../server/names.js";
import { Question } from "./question.js";
import {
  canSubmit,
  form,
  input,
  showFigures,
  showSignUp,
  showVerdict,
} from "./view.js";

const FIGURES_INTERVAL = 1000;

/** Always about the text in the box */
const verdict = new Question(showVerdict);
const signUp = new Question(showSignUp);
const figures = new Question(showFigures);

async function checkName(): Promise<void> {
  const name = normalName(input.value);
  if (name === "") return verdict.set({ is: "idle" });
  const reason = brokenRule(name);
  if (reason) return verdict.set({ is: "refused", reason });

  verdict.set({ is: "waiting" });
  await askVerdict();
}

function askVerdict(): Promise<void> {
  const name = normalName(input.value);
  return verdict.ask(`api/check?${new URLSearchParams({ name })}`);
}

async function submitName(): Promise<void> {
  const name = normalName(input.value);
  const reason = brokenRule(name);
  if (reason) return signUp.set({ is: "refused", reason });

  // Every attempt sends the same token until one is welcomed, even after a reload.
  sessionStorage.token ??= crypto.randomUUID();
  signUp.set({ is: "waiting" });
  await signUp.ask("api/signup", {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ name, token: sessionStorage.token }),
  });
  if (signUp.state.is === "answered" && signUp.state.value.created) {
    sessionStorage.removeItem("token");
    input.value = "";
  }
  // After a failure, "taken" could mean taken by this visitor.
  if (signUp.state.is === "failed") verdict.set({ is: "idle" });
  else await checkName();
}

/** The figures also tell when the database goes away, and when it is back. */
async function followFigures(): Promise<void> {
  await figures.ask("api/figures");
  if (figures.state.is === "failed") {
    if (verdict.state.is === "answered") verdict.set(figures.state);
  } else if (verdict.state.is === "failed") {
    await askVerdict();
  }
  setTimeout(followFigures, FIGURES_INTERVAL);
}

input.addEventListener("input", async () => {
  signUp.set({ is: "idle" });
  await checkName();
});
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (canSubmit(signUp.state)) await submitName();
});
// On a slow line, the visitor types before this script arrives.
await Promise.all([checkName(), followFigures()]);
