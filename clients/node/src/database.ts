// Borrowing the application's connections: only a few, and only for a time.

import type { Pool, PoolClient, PoolConfig, QueryResultRow } from "pg";
import { Deadline, TimeoutError } from "./deadline.js";
import { Semaphore } from "./semaphore.js";

/**
 * Stands for the target in a statement, whose own values then start at $3.
 *
 * A backend that waits for a lock does not notice that its client has gone, so
 * the server must have the deadline too. Setting it here, before the table is
 * locked, takes no round trip and ends with the transaction. That leaves
 * nothing in the session, and works through PgBouncer.
 */
export const TARGET =
  "CASE WHEN set_config('lock_timeout', $1, true) IS NOT NULL THEN $2::regclass END";

/** How long after a deadline the server has to report it, or lose the connection */
const GRACE = 1000;

const LOCK_NOT_AVAILABLE = "55P03";
export const NOT_READY = "55000";

/** Runs a statement and gives its first row. Pass values if it has TARGET. */
export type Query = <Row extends QueryResultRow>(
  text: string,
  values?: unknown[],
) => Promise<Row | undefined>;

interface Request {
  isBackground: boolean;
  /** Called for each step: waiting for a turn, connecting, and each statement */
  deadline: () => Deadline;
  signal: AbortSignal | undefined;
}

const sharedLimits = new WeakMap<Pool, Semaphore>();

/** However many filters use a pool, they leave about half of it alone. */
function sharedLimit(pool: Pool): Semaphore {
  const limit =
    sharedLimits.get(pool) ?? new Semaphore(Math.ceil(pool.options.max / 2));
  sharedLimits.set(pool, limit);
  return limit;
}

export class Database {
  private readonly limit: Semaphore;

  constructor(
    readonly pool: Pool,
    readonly target: string,
    maxConnections: number | undefined,
  ) {
    this.limit = maxConnections
      ? new Semaphore(maxConnections)
      : sharedLimit(pool);
  }

  /**
   * Runs one statement for a caller, who stops waiting at the timeout or the
   * signal. The statement counts against the limit until the server ends it.
   */
  lookUp<Row extends QueryResultRow>(
    text: string,
    values: unknown[],
    timeout: number,
    signal: AbortSignal | undefined,
  ): Promise<Row | undefined> {
    const deadline = new Deadline(timeout);
    const request = { isBackground: false, deadline: () => deadline, signal };
    return deadline.wait(
      this.borrow(request, (query) => query<Row>(text, values)),
      signal,
    );
  }

  /** Goes ahead of waiting lookups. The timeout applies to each statement. */
  inBackground<T>(
    timeout: number,
    signal: AbortSignal,
    work: (query: Query) => Promise<T>,
  ): Promise<T> {
    const deadline = () => new Deadline(timeout);
    return this.borrow({ isBackground: true, deadline, signal }, work);
  }

  private async borrow<T>(
    request: Request,
    work: (query: Query) => Promise<T>,
  ): Promise<T> {
    const permit = this.limit.acquire(request.isBackground);
    try {
      if (permit.turn)
        await request.deadline().wait(permit.turn, request.signal);
      const connection = new Connection(this, request);
      try {
        await connection.open();
        return await work((text, values) => connection.query(text, values));
      } finally {
        connection.release();
      }
    } finally {
      permit.release();
    }
  }
}

/** One of the pool's connections, from asking for it to giving it back */
class Connection {
  private readonly connecting: Promise<PoolClient>;
  private client: PoolClient | undefined;
  /** Why the connection must not be used again */
  private failure: unknown;

  constructor(
    private readonly database: Database,
    private readonly request: Request,
  ) {
    // Only the pool can end an attempt to connect to a server that is silent.
    const { pool } = database;
    const connectionTimeoutMillis =
      pool.options.connectionTimeoutMillis || request.deadline().delay(GRACE);

    // An error event with no listener ends the process, and the pool does not
    // listen to a client that it has lent. One can come before an await returns.
    this.connecting = new Promise((resolve, reject) =>
      withOptions(pool, { connectionTimeoutMillis }, () =>
        pool.connect((error, client) =>
          client ? resolve(client.on("error", this.fail)) : reject(error),
        ),
      ),
    );
  }

  async open(): Promise<void> {
    this.client = await this.wait(this.connecting, this.request.deadline());
  }

  async query<Row>(text: string, values?: unknown[]): Promise<Row | undefined> {
    if (this.failure || !this.client) throw this.failure;
    const deadline = this.request.deadline();
    const { left, timeout } = deadline;
    if (left <= 0) throw new TimeoutError(timeout);
    if (!this.request.isBackground) this.request.signal?.throwIfAborted();

    const { pool, target } = this.database;
    const lockTimeout = Math.min(
      left,
      pool.options.lock_timeout || left,
      pool.options.query_timeout || left,
    );
    try {
      // No statement has a name: PgBouncer may run each on another backend.
      const reply = this.client.query(
        text,
        values && [Math.ceil(lockTimeout), target, ...values],
      );
      return (await this.wait(reply, deadline)).rows?.[0];
    } catch (error) {
      const { code } = error as { code?: unknown };
      if (code === LOCK_NOT_AVAILABLE) {
        throw new TimeoutError(lockTimeout < left ? lockTimeout : timeout, {
          cause: error,
        });
      }
      if (code !== NOT_READY) this.fail(error);
      throw error;
    }
  }

  /** A connection that the pool has yet to hand over is given back when it comes. */
  release(): void {
    if (this.client) this.giveBack(this.client);
    else this.connecting.then((late) => this.giveBack(late), this.fail);
  }

  private giveBack(client: PoolClient): void {
    // Polls renew the pool's idle timer for ever. So that the process can still
    // exit, their connection goes back as if the pool had allowExitOnIdle.
    const { pool } = this.database;
    const options = this.request.isBackground ? { allowExitOnIdle: true } : {};
    client.off("error", this.fail);
    withOptions(pool, options, () =>
      client.release(this.failure !== undefined),
    );
  }

  /** Closing the filter drops a connection; aborting a lookup does not. */
  private wait<T>(step: Promise<T>, deadline: Deadline): Promise<T> {
    const { isBackground, signal } = this.request;
    return deadline.wait(step, isBackground ? signal : undefined, GRACE);
  }

  private readonly fail = (error: unknown): void => {
    this.failure ??= error;
  };
}

/** pg has these options only for a whole pool, so they are set for one synchronous call. */
function withOptions(pool: Pool, changes: PoolConfig, call: () => void): void {
  const { connectionTimeoutMillis, allowExitOnIdle } = pool.options;
  Object.assign(pool.options, changes);
  try {
    call();
  } finally {
    Object.assign(pool.options, { connectionTimeoutMillis, allowExitOnIdle });
  }
}
