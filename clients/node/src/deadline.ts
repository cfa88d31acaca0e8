// Waiting for a promise, but not for ever.

/** Node's timers, like PostgreSQL's timeouts, hold a signed 32-bit number. */
export const LONGEST_DURATION = 2 ** 31 - 1;

export class TimeoutError extends Error {
  override name = "TimeoutError";

  constructor(timeout: number, options?: { cause: unknown }) {
    super(`the database did not answer in ${timeout} ms`, options);
  }
}

export class Deadline {
  private readonly at: number;

  constructor(readonly timeout: number) {
    this.at = performance.now() + timeout;
  }

  /** Whole milliseconds; 0 or less once it has passed */
  get left(): number {
    return Math.ceil(this.at - performance.now());
  }

  /** A timer's delay until `grace` milliseconds after it */
  delay(grace: number): number {
    return Math.min(Math.max(this.left + grace, 1), LONGEST_DURATION);
  }

  /** Rejects if the signal aborts, or `grace` milliseconds after the deadline. */
  wait<T>(step: Promise<T>, signal?: AbortSignal, grace = 0): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const settle =
        <V>(how: (value: V) => void) =>
        (value: V) => {
          clearTimeout(timer);
          signal?.removeEventListener("abort", abort);
          how(value);
        };
      const fail = settle(reject);
      const abort = () => fail(signal?.reason);
      const expire = () => fail(new TimeoutError(this.timeout));
      const timer = setTimeout(expire, this.delay(grace));
      step.then(settle(resolve), fail);
      signal?.addEventListener("abort", abort);
      if (signal?.aborted) abort();
    });
  }
}
