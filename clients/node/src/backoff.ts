// How long to wait after a setback.

const FIRST_DELAY = 100;
const LONGEST_DELAY = 30_000;

/**
 * One success does not reset the delay, only a run of them as long as the
 * longest delay: during a bulk import every new copy is soon overrun.
 */
export class Backoff {
  private ceiling = FIRST_DELAY;
  private wellSince: number | undefined;

  succeeded(now: number): void {
    this.wellSince ??= now;
    if (now - this.wellSince >= LONGEST_DELAY) this.ceiling = FIRST_DELAY;
  }

  /** Partly random, so that a fleet does not reload in step. */
  nextDelay(): number {
    const delay = (this.ceiling * (1 + Math.random())) / 2;
    this.ceiling = Math.min(this.ceiling * 2, LONGEST_DELAY);
    this.wellSince = undefined;
    return delay;
  }
}
