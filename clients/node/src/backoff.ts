// How long to wait after a setback.

const FIRST_DELAY = 100;

/**
 * One success does not reset the delay, only a run of them as long as the
 * longest delay: during a bulk import every new copy is soon overrun.
 */
export class Backoff {
  private ceiling = FIRST_DELAY;
  private wellSince: number | undefined;

  constructor(private readonly longest: number) {}

  succeeded(now: number): void {
    this.wellSince ??= now;
    if (now - this.wellSince >= this.longest) this.ceiling = FIRST_DELAY;
  }

  /** Partly random, so that a fleet does not reload in step. */
  nextDelay(): number {
    const delay = (this.ceiling * (1 + Math.random())) / 2;
    this.ceiling = Math.min(this.ceiling * 2, this.longest);
    this.wellSince = undefined;
    return delay;
  }
}
