// The background loop that loads a copy, keeps it current, and knows its age.

import { setTimeout as sleep } from "node:timers/promises";
import { Backoff } from "./backoff.js";
import type { Database } from "./connection.js";
import { type Copy, catchUp, download } from "./feed.js";

/** Leaves three quarters of maxLag for the replies to come back. */
const POLLS_PER_MAX_LAG = 4;

/** A migration can turn an opaque key into one that a copy serves. */
const OPAQUE_RECHECK_DELAY = 60_000;

export type CopyState = "loading" | "ready" | "behind" | "opaque" | "closed";

export interface CopyStatus {
  /** In every state but "ready" the database answers. */
  state: CopyState;
  /** What the last attempt to load or poll failed with, until one succeeds */
  error: Error | undefined;
  sizeBytes: number;
  loads: number;
  polls: number;
}

/** The monotonic clock stops while the machine sleeps; the wall clock can be set back. */
interface Instant {
  monotonic: number;
  wall: number;
}

export class Follower {
  /** May be stale: good for adding to, never for answering. */
  copy: Copy | undefined;
  readonly stopped: Promise<void>;

  /** Every name committed before this is in the copy. */
  private completeAt: Instant | undefined;
  private opaque = false;
  private error: Error | undefined;
  private loads = 0;
  private polls = 0;
  private readonly backoff = new Backoff();

  constructor(
    private readonly database: Database,
    private readonly target: string,
    private readonly maxLag: number,
    private readonly onError: (error: Error) => void,
  ) {
    this.stopped = this.run();
  }

  /** Reads the clocks at every call: a timer would be late after a stall. */
  freshCopy(): Copy | undefined {
    const { completeAt, maxLag } = this;
    const isFresh =
      completeAt !== undefined &&
      performance.now() - completeAt.monotonic < maxLag &&
      Date.now() - completeAt.wall < maxLag;
    return isFresh ? this.copy : undefined;
  }

  get status(): CopyStatus {
    const { state, error, loads, polls } = this;
    return {
      state,
      error,
      sizeBytes: this.copy?.bloom.sizeBytes ?? 0,
      loads,
      polls,
    };
  }

  private get state(): CopyState {
    if (this.isClosed) return "closed";
    if (this.opaque) return "opaque";
    if (!this.copy) return "loading";
    return this.freshCopy() ? "ready" : "behind";
  }

  private get isClosed(): boolean {
    return this.database.closed.aborted || this.database.pool.ending;
  }

  private async run(): Promise<void> {
    while (!this.isClosed) {
      const delay = await this.step().catch((error: Error) => this.fail(error));
      await sleep(delay, undefined, { signal: this.database.closed }).catch(
        () => {},
      );
    }
    this.discardCopy();
  }

  /** Gives the time to wait before the next step. */
  private async step(): Promise<number> {
    const delay = await (this.copy ? this.poll(this.copy) : this.load());
    this.error = undefined;
    return delay;
  }

  private async load(): Promise<number> {
    this.copy = await download(this.database, this.target);
    this.opaque = !this.copy;
    if (this.opaque) return OPAQUE_RECHECK_DELAY;
    this.loads++;
    return 0;
  }

  private async poll(copy: Copy): Promise<number> {
    // A reply vouches for the time its request left, however late it arrives.
    const sentAt = { monotonic: performance.now(), wall: Date.now() };
    this.polls++;
    if (!(await catchUp(this.database, this.target, copy))) {
      this.discardCopy();
      return this.backoff.nextDelay();
    }
    this.completeAt = sentAt;
    this.backoff.succeeded(sentAt.monotonic);
    const nextAt = sentAt.monotonic + this.maxLag / POLLS_PER_MAX_LAG;
    return Math.max(0, nextAt - performance.now());
  }

  /** Keeps the copy: its cursor is usually still good on a new connection. */
  private fail(error: Error): number {
    this.completeAt = undefined;
    if (this.isClosed) return 0;
    this.error = error;
    this.onError(error);
    return this.backoff.nextDelay();
  }

  private discardCopy(): void {
    this.copy = undefined;
    this.completeAt = undefined;
  }
}
