// The page's model: a question to the server, and what is known of its answer.

export type State<T> =
  | { is: "idle" }
  | { is: "waiting" }
  | { is: "answered"; value: T }
  /** Asking again would not help. */
  | { is: "refused"; reason: string }
  /** Nothing is known, not even whether the server acted. */
  | { is: "failed"; reason: string };

/** In milliseconds. The server writes it into the page. */
const DEADLINE = Number(document.body.dataset.deadline);

/** Every change aborts the request under way, so a late reply never replaces a newer state. */
export class Question<T> {
  state: State<T> = { is: "idle" };
  private request = new AbortController();

  constructor(private readonly show: (state: State<T>) => void) {}

  set(state: State<T>): void {
    this.request.abort();
    this.state = state;
    this.show(state);
  }

  /** Keeps the present state until the reply or the deadline. */
  async ask(path: string, options?: RequestInit): Promise<void> {
    this.request.abort();
    this.request = new AbortController();
    const superseded = this.request.signal;
    const signal = AbortSignal.any([superseded, AbortSignal.timeout(DEADLINE)]);
    const state = await fetchState<T>(path, { ...options, signal });
    if (!superseded.aborted) this.set(state);
  }
}

async function fetchState<T>(
  path: string,
  options: RequestInit,
): Promise<State<T>> {
  try {
    const response = await fetch(path, options);
    const body = await response.json();
    if (!body.error) return { is: "answered", value: body };
    const is = response.status < 500 ? "refused" : "failed";
    return { is, reason: body.error };
  } catch {
    return { is: "failed", reason: "The server is not answering." };
  }
}
