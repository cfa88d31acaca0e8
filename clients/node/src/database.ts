// Running statements on the application's pool: only a few at once, and only for a time.

import { createHash } from "node:crypto";
import type { Pool, QueryConfig, QueryResultRow } from "pg";
import {
  Connection,
  codeOf,
  LOCK_NOT_AVAILABLE,
  STATEMENT_MIX_UPS,
} from "./connection.js";
import { Deadline, GRACE, TimeoutError, withGrace } from "./deadline.js";
import { Lender } from "./lender.js";
import { Semaphore } from "./semaphore.js";

/**
 * Stands for the target in a statement, whose own values then start at $3.
 *
 * A backend that waits for a lock does not notice that its client has gone, so
 * the server must have the deadline too. Setting it here, before the table is
 * locked, takes no round trip, ends with the transaction, and works through
 * PgBouncer. The server's lookups allow for a wait that follows their snapshot.
 */
export const TARGET =
  "CASE WHEN set_config('lock_timeout', $1, true) IS NOT NULL THEN $2::regclass END";

/** Runs a statement and gives its first row. Pass values if it has TARGET. */
export type Query = <Row extends QueryResultRow>(
  text: string,
  values?: readonly unknown[],
) => Promise<Row | undefined>;

/** What all the filters on one pool have in common */
interface Shared {
  lender: Lender;
  /** However many they are, they leave about half of the pool alone. */
  limit: Semaphore;
  /** False once a prepared statement has gone astray, as behind an older PgBouncer */
  keepsStatements: boolean;
}

const sharedByPool = new WeakMap<Pool, Shared>();
const preparedByText = new Map<string, QueryConfig>();

export class Database {
  private readonly shared: Shared;
  private readonly limit: Semaphore;

  constructor(
    readonly pool: Pool,
    private readonly target: string,
    maxConnections: number | undefined,
  ) {
    this.shared = sharedByPool.get(pool) ?? {
      lender: new Lender(pool),
      limit: new Semaphore(Math.ceil(pool.options.max / 2)),
      keepsStatements: true,
    };
    sharedByPool.set(pool, this.shared);
    this.limit = maxConnections
      ? new Semaphore(maxConnections)
      : this.shared.limit;
  }

  /**
   * Runs one statement for a caller, who stops waiting at the timeout or the
   * signal. The statement counts against the limit until the server ends it.
   */
  lookUp<Row extends QueryResultRow>(
    text: string,
    values: readonly unknown[],
    timeout: number,
    signal: AbortSignal | undefined,
  ): Promise<Row | undefined> {
    const deadline = new Deadline(timeout);
    const permit = this.limit.acquire(false);
    const connection = new Connection(this.shared.lender, permit, false);

    return new Promise((resolve, reject) => {
      let { turn } = permit;
      let isWanted = true;
      const giveUp = (reason: unknown) => {
        isWanted = false;
        reject(reason);
        if (turn) connection.drop(reason);
      };
      const abort = () => giveUp(signal?.reason);
      // One timer serves all the steps: one for each would slow every lookup.
      // An unref'd timer is cheaper, and each step keeps the process running anyway.
      let timer = setTimeout(() => {
        const error = new TimeoutError(timeout);
        giveUp(error);
        timer = setTimeout(() => connection.drop(error), GRACE);
      }, timeout).unref();
      signal?.addEventListener("abort", abort);

      const run = async () => {
        try {
          if (turn) await connection.queue(turn);
          turn = undefined;
          await connection.open();
          if (isWanted)
            resolve(await this.ask<Row>(connection, deadline, text, values));
        } catch (error) {
          reject(error);
        }
        clearTimeout(timer);
        signal?.removeEventListener("abort", abort);
        connection.release();
      };
      run().catch(reject);
    });
  }

  /** Goes ahead of waiting lookups. The timeout applies to each step. */
  async inBackground<T>(
    timeout: number,
    closed: AbortSignal,
    work: (query: Query) => Promise<T>,
  ): Promise<T> {
    closed.throwIfAborted();
    const permit = this.limit.acquire(true);
    const connection = new Connection(this.shared.lender, permit, true);
    const abort = () => connection.drop(closed.reason);
    const expire = () => connection.drop(new TimeoutError(timeout));
    const within = <V>(delay: number, step: Promise<V>): Promise<V> => {
      const timer = setTimeout(expire, delay);
      return step.finally(() => clearTimeout(timer));
    };

    closed.addEventListener("abort", abort);
    try {
      if (permit.turn) await within(timeout, connection.queue(permit.turn));
      await within(withGrace(timeout), connection.open());
      return await work((text, values) =>
        within(
          withGrace(timeout),
          this.query(connection, new Deadline(timeout), text, values),
        ),
      );
    } finally {
      closed.removeEventListener("abort", abort);
      connection.release();
    }
  }

  /** Runs a lookup, prepared unless the pool has lost a prepared statement. */
  private async ask<Row>(
    connection: Connection,
    deadline: Deadline,
    text: string,
    values: readonly unknown[],
  ): Promise<Row | undefined> {
    if (this.shared.keepsStatements) {
      try {
        return await this.query<Row>(
          connection,
          deadline,
          prepared(text),
          values,
        );
      } catch (error) {
        if (!STATEMENT_MIX_UPS.includes(codeOf(error))) throw error;
        this.shared.keepsStatements = false;
      }
    }
    return this.query<Row>(connection, deadline, text, values);
  }

  /** A statement with values waits for its locks until the deadline. */
  private async query<Row>(
    connection: Connection,
    { left, timeout }: Deadline,
    text: string | QueryConfig,
    values: readonly unknown[] | undefined,
  ): Promise<Row | undefined> {
    if (!values) return connection.send(text);
    if (left <= 0) throw new TimeoutError(timeout);

    const { lock_timeout, query_timeout } = this.pool.options;
    const limit = Math.min(left, lock_timeout || left, query_timeout || left);
    try {
      return await connection.send<Row>(text, [
        Math.ceil(limit),
        this.target,
        ...values,
      ]);
    } catch (cause) {
      if (codeOf(cause) !== LOCK_NOT_AVAILABLE) throw cause;
      throw new TimeoutError(limit < left ? limit : timeout, { cause });
    }
  }
}

/**
 * A transaction keeps its locks, and keeps PgBouncer on one backend. The server
 * ends it if this process stalls, so that it cannot hold up a migration.
 */
export async function inTransaction<T>(
  query: Query,
  timeout: number,
  work: () => Promise<T>,
): Promise<T> {
  await query(`BEGIN ISOLATION LEVEL READ COMMITTED, READ ONLY;
    SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(timeout)}`);
  // A connection on which ROLLBACK fails is destroyed.
  return work().finally(() => query("ROLLBACK").catch(() => {}));
}

/** The name is made from the text: behind a pooler, another process may have prepared it. */
function prepared(text: string): QueryConfig {
  let statement = preparedByText.get(text);
  if (!statement) {
    const digest = createHash("sha256").update(text).digest("hex");
    statement = { name: `username_bloom_${digest.slice(0, 16)}`, text };
    preparedByText.set(text, statement);
  }
  // Older versions of pg write the values into the object that they are given. Newer
  // ones copy its own properties, which is slow, so it gets them by inheritance.
  return Object.create(statement);
}
