// Borrowing a pooled connection for background work that must never hang.

import type { Pool, QueryResultRow } from "pg";

export interface Database {
  pool: Pool;
  /** Milliseconds allowed for connecting, and for each statement */
  timeout: number;
  closed: AbortSignal;
}

/** Runs a statement and gives its first row. */
export type Query = <Row extends QueryResultRow>(
  text: string,
  values?: unknown[],
) => Promise<Row | undefined>;

/** After a failure the connection is destroyed, which also ends its transaction. */
export async function withConnection<T>(
  database: Database,
  work: (query: Query) => Promise<T>,
): Promise<T> {
  const connecting = database.pool.connect();
  const client = await inTime(database, connecting).catch((error: unknown) => {
    connecting.then((late) => late.release(), ignore);
    throw error;
  });

  // The pool does not listen to a client that it has lent, and an error event
  // with no listener ends the process. The next statement fails in any case.
  client.on("error", ignore);
  let failed = true;
  try {
    // No statement has a name: PgBouncer may run each on another backend.
    const result = await work(
      async (text, values) =>
        (await inTime(database, client.query(text, values))).rows[0],
    );
    failed = false;
    return result;
  } finally {
    client.off("error", ignore);
    client.release(failed);
  }
}

function inTime<T>(
  { timeout, closed }: Database,
  step: Promise<T>,
): Promise<T> {
  let timer: NodeJS.Timeout;
  let abort: () => void;
  return new Promise<T>((resolve, reject) => {
    step.then(resolve, reject);
    timer = setTimeout(
      () => reject(new Error(`the database did not answer in ${timeout} ms`)),
      timeout,
    );
    abort = () => reject(closed.reason);
    closed.addEventListener("abort", abort);
    closed.throwIfAborted();
  }).finally(() => {
    clearTimeout(timer);
    closed.removeEventListener("abort", abort);
  });
}

function ignore(): void {}
