// The background loop that loads a copy, keeps it current, and knows its age.

import { setTimeout as sleep } from "node:timers/promises";
import { Backoff } from "./backoff.js";
import type { Database, Query } from "./database.js";
import { type Copy, catchUp, download } from "./feed.js";
import { OpaqueKeyError } from "./key-form.js";

/** Leaves three quarters of maxLag for the replies to come back. */
const POLLS_PER_MAX_LAG = 4;

/** A failed attempt costs the server little, but an export costs the whole filter. */
const LONGEST_RETRY_DELAY = 2000;
const LONGEST_RELOAD_DELAY = 30_000;

export type CopyState = "loading" | "ready" | "behind" | "opaque" | "closed";

export interface CopyStatus {
  /** In every state but "ready" the database answers. */
  state: CopyState;
  /** What the last attempt to load or poll failed with, until one succeeds; or why the key is opaque */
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

interface Settings {
  maxLag: number;
  timeout: number;
  /** Must not throw */
  onError: (error: Error) => void;
  closed: AbortSignal;
}

export class Follower {
  /** May be stale: good for adding to, never for answering. */
  copy: Copy | undefined;
  readonly stopped: Promise<void>;

  /** Every name committed before this is in the copy. */
  private completeAt: Instant | undefined;
  private error: Error | undefined;
  private loads = 0;
  private polls = 0;
  private readonly retries = new Backoff(LONGEST_RETRY_DELAY);
  private readonly reloads = new Backoff(LONGEST_RELOAD_DELAY);

  constructor(
    private readonly database: Database,
    private readonly settings: Settings,
  ) {
    this.stopped = this.run();
  }

  /** Reads the clocks at every call: a timer would be late after a stall. */
  freshCopy(): Copy | undefined {
    const { completeAt } = this;
    const { maxLag } = this.settings;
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
    if (this.error instanceof OpaqueKeyError) return "opaque";
    if (!this.copy) return "loading";
    return this.freshCopy() ? "ready" : "behind";
  }

  private get isClosed(): boolean {
    return this.settings.closed.aborted || this.database.pool.ending;
  }

  private async run(): Promise<void> {
    // Between steps, nothing here keeps the process running.
    const options = { signal: this.settings.closed, ref: false };
    while (!this.isClosed) {
      const delay = await (this.copy ? this.poll(this.copy) : this.load());
      await sleep(delay, undefined, options).catch(() => {});
    }
    this.discardCopy();
  }

  /** Like poll, gives the time to wait before the next step. */
  private async load(): Promise<number> {
    let backoff = this.retries;
    try {
      this.copy = await this.request((query) =>
        download(query, this.settings.timeout, () => {
          backoff = this.reloads;
        }),
      );
    } catch (error) {
      this.fail(error as Error);
      return backoff.nextDelay();
    }
    this.loads++;
    return 0;
  }

  private async poll(copy: Copy): Promise<number> {
    // A reply vouches for the time its request left, however late it arrives.
    const sentAt = { monotonic: performance.now(), wall: Date.now() };
    this.polls++;
    try {
      if (!(await this.request((query) => catchUp(query, copy)))) {
        this.discardCopy();
        return this.reloads.nextDelay();
      }
    } catch (error) {
      this.fail(error as Error);
      return this.retries.nextDelay();
    }
    this.completeAt = sentAt;
    this.retries.succeeded(sentAt.monotonic);
    this.reloads.succeeded(sentAt.monotonic);
    const nextAt = sentAt.monotonic + this.settings.maxLag / POLLS_PER_MAX_LAG;
    return Math.max(0, nextAt - performance.now());
  }

  private async request<T>(work: (query: Query) => Promise<T>): Promise<T> {
    const { timeout, closed } = this.settings;
    const result = await this.database.inBackground(timeout, closed, work);
    this.error = undefined;
    return result;
  }

  /** Keeps the copy: its cursor is usually still good on a new connection. */
  private fail(error: Error): void {
    this.completeAt = undefined;
    if (this.isClosed) return;
    // An opaque key is tried again, as a migration can change it, but reported once.
    const isKnown =
      error instanceof OpaqueKeyError && error.message === this.error?.message;
    this.error = error;
    if (!isKnown) this.settings.onError(error);
  }

  private discardCopy(): void {
    this.copy = undefined;
    this.completeAt = undefined;
  }
}
