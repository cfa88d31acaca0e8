// The page's behaviour. Its whole state is that of four questions to the server.

import type { SignUp } from "../server/accounts.js";
import { brokenRule, normalName } from "../server/names.js";
import { DEADLINE, Question, type State } from "./question.js";
import {
  canSubmit,
  form,
  input,
  showFigures,
  showSignUp,
  showVerdict,
} from "./view.js";

/** In milliseconds */
const INTERVAL = 1000;
const VERDICT_LIFETIME = INTERVAL + DEADLINE / 3;

/** Always about the text in the box */
const verdict = new Question(showVerdict, VERDICT_LIFETIME);
const signUp = new Question(showSignUp);
/** What became of a sign-up whose reply was lost */
const account = new Question(settleSignUp);
const figures = new Question(showFigures);

/** Set while a sign-up may have gone through unseen. Every retry sends it again. */
let token = withStorage((storage) => storage.getItem("token")) ?? "";

function setToken(value: string): void {
  token = value;
  withStorage((storage) => storage.setItem("token", value));
}

/** A browser may deny storage. The token then lasts only until a reload. */
function withStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}

async function checkName(): Promise<void> {
  const name = normalName(input.value);
  // Until a sign-up is settled, "taken" could mean taken by this visitor.
  if (name === "" || ["waiting", "failed"].includes(signUp.state.is)) {
    return verdict.set({ is: "idle" });
  }
  const reason = brokenRule(name);
  if (reason) return verdict.set({ is: "refused", reason });

  verdict.set({ is: "waiting" });
  await askVerdict();
}

function askVerdict(): Promise<void> {
  const query = new URLSearchParams({ name: normalName(input.value) });
  if (verdict.state.is === "answered") {
    for (const name of verdict.state.value.suggestions) {
      query.append("offered", name);
    }
  }
  return verdict.ask(`api/check?${query}`);
}

async function submitName(): Promise<void> {
  const name = normalName(input.value);
  const reason = brokenRule(name);
  if (reason) return signUp.set({ is: "refused", reason });

  const isRetry = token !== "";
  setToken(token || crypto.randomUUID());
  signUp.set({ is: "waiting" });
  verdict.set({ is: "idle" });
  account.set({ is: "idle" });
  await signUp.ask("api/signup", { name, token });
  if (!isRetry && signUp.state.is !== "failed") setToken("");
  await afterSignUp();
}

/** "Not yet" keeps the token: an INSERT that is held up may still commit. */
async function settleSignUp(state: State<SignUp | null>): Promise<void> {
  if (state.is !== "answered") return;
  if (state.value) {
    signUp.set({ is: "answered", value: state.value });
    await afterSignUp();
  } else if (signUp.state.is === "failed") {
    const reason = "Your sign-up has not gone through. Please try again.";
    signUp.set({ is: "refused", reason });
    await afterSignUp();
  }
}

function afterSignUp(): Promise<void> {
  if (signUp.state.is === "answered" && signUp.state.value.created) {
    setToken("");
    input.value = "";
  }
  return checkName();
}

async function askAgain(): Promise<void> {
  const hasName = !["idle", "refused"].includes(verdict.state.is);
  const isUnsettled = token !== "" && signUp.state.is !== "waiting";
  await Promise.all([
    hasName && !verdict.isAsking && askVerdict(),
    isUnsettled && !account.isAsking && account.ask("api/account", { token }),
    !figures.isAsking && figures.ask("api/figures"),
  ]);
}

input.addEventListener("input", async () => {
  signUp.set({ is: "idle" });
  await checkName();
});
form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (canSubmit(signUp.state)) await submitName();
});
// A held Enter, like a double click, is one press.
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.repeat) event.preventDefault();
});
form.addEventListener("click", (event) => {
  if (event.detail > 1) event.preventDefault();
});
// A hidden tab's timers may stand still, so its verdict may be old.
document.addEventListener("visibilitychange", checkName);

signUp.set(
  token ? { is: "failed", reason: "No reply was seen." } : { is: "idle" },
);
setInterval(askAgain, INTERVAL);
// On a slow line, the visitor types before this script arrives.
await Promise.all([checkName(), askAgain()]);
