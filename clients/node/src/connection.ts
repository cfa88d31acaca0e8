// One of the application's connections, from asking for it to giving it back.

import type { PoolClient, QueryConfig } from "pg";
import type { Lender } from "./lender.js";
import type { Permit } from "./semaphore.js";

export const LOCK_NOT_AVAILABLE = "55P03";
export const NOT_READY = "55000";

/** A named statement is missing, or is there already: the session is not ours alone. */
export const STATEMENT_MIX_UPS = ["26000", "42P05"];

/** After any other error, the connection is not used again. */
const HARMLESS = [LOCK_NOT_AVAILABLE, NOT_READY, ...STATEMENT_MIX_UPS];

export function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code);
}

export class Connection {
  private client: PoolClient | undefined;
  /** Set while the pool has yet to answer */
  private callOff: (() => void) | undefined;
  /** Rejects the step that is under way */
  private interrupt: ((reason: unknown) => void) | undefined;
  /** Why the connection must not be used again */
  private failure: unknown;
  private isReleased = false;

  /** Takes over the permit. Call `release` in the end, whatever happens. */
  constructor(
    private readonly lender: Lender,
    private readonly permit: Permit,
    private readonly isBackground: boolean,
  ) {}

  /** Waits for the permit's turn. */
  queue(turn: Promise<void>): Promise<void> {
    return new Promise((resolve, reject) => {
      this.interrupt = reject;
      turn.then(resolve, reject);
    });
  }

  open(): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.failure) throw this.failure;
      this.interrupt = reject;
      let isAnswered = false;
      const callOff = this.lender.take((error, client) => {
        isAnswered = true;
        this.callOff = undefined;
        // An error event with no listener ends the process, and the pool does not
        // listen to a client that it has lent. One can come before an await returns.
        this.client = client?.on("error", this.fail);
        if (this.isReleased) this.giveBack(false);
        else if (client) resolve();
        else reject(error);
      });
      if (!isAnswered) this.callOff = callOff;
    });
  }

  /** Runs a statement and gives its first row. */
  send<Row>(
    statement: string | QueryConfig,
    values?: unknown[],
  ): Promise<Row | undefined> {
    return new Promise((resolve, reject) => {
      if (this.failure || !this.client) throw this.failure;
      this.interrupt = reject;
      this.client.query(
        statement as string,
        values as unknown[],
        (error, result) => {
          if (!error) return resolve(result.rows?.[0]);
          if (!HARMLESS.includes(codeOf(error))) this.fail(error);
          reject(error);
        },
      );
    });
  }

  /** Rejects the step that is under way, and any later one. */
  drop(reason: unknown): void {
    this.fail(reason);
    this.interrupt?.(reason);
  }

  /** A request that the pool has yet to answer keeps its permit until then. */
  release(): void {
    this.isReleased = true;
    if (this.callOff) this.callOff();
    else this.giveBack(this.failure !== undefined);
  }

  private giveBack(isBroken: boolean): void {
    const { client } = this;
    client?.off("error", this.fail).release(isBroken);
    if (client && this.isBackground) this.lender.allowExit(client);
    this.permit.release();
  }

  private readonly fail = (error: unknown): void => {
    this.failure ??= error;
  };
}
