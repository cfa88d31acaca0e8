// A time limit, and the error for passing it.

/** Node's timers, like PostgreSQL's timeouts, hold a signed 32-bit number. */
export const LONGEST_DURATION = 2 ** 31 - 1;

/** How long after a deadline the server has to report it, or lose the connection */
export const GRACE = 1000;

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
}

export function withGrace(timeout: number): number {
  return Math.min(timeout + GRACE, LONGEST_DURATION);
}
