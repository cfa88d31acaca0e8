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
export const DEADLINE = Number(document.body.dataset.deadline);

/** Every change aborts the request under way, so a late reply never replaces a newer state. */
export class Question<T> {
  state: State<T> = { is: "idle" };
  isAsking = false;
  private request = new AbortController();
  private lapse: ReturnType<typeof setTimeout> | undefined;

  /** An answer that is not renewed within `lifetime` milliseconds goes back to "waiting". */
  constructor(
    private readonly show: (state: State<T>) => void,
    private readonly lifetime?: number,
  ) {}

  set(state: State<T>): void {
    this.request.abort();
    this.isAsking = false;
    this.change(state);
  }

  /** Posts the body, if there is one. Keeps the present state until the reply or the deadline. */
  async ask(path: string, body?: object): Promise<void> {
    this.request.abort();
    this.request = new AbortController();
    this.isAsking = true;
    const superseded = this.request.signal;
    const signal = AbortSignal.any([superseded, AbortSignal.timeout(DEADLINE)]);
    const post = body && {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    };
    const state = await fetchState<T>(path, { ...post, signal });
    if (!superseded.aborted) this.set(state);
  }

  private change(state: State<T>): void {
    clearTimeout(this.lapse);
    if (state.is === "answered" && this.lifetime) {
      this.lapse = setTimeout(
        () => this.change({ is: "waiting" }),
        this.lifetime,
      );
    }
    this.state = state;
    this.show(state);
  }
}

async function fetchState<T>(
  path: string,
  options: RequestInit,
): Promise<State<T>> {
  try {
    const response = await fetch(path, options);
    const body = await response.json();
    if (!body?.error) return { is: "answered", value: body };
    const is = response.status < 500 ? "refused" : "failed";
    return { is, reason: body.error };
  } catch {
    return { is: "failed", reason: "The server is not answering." };
  }
}
