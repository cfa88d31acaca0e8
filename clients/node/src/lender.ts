// Taking a connection from a pg.Pool, in a way that can be called off.
//
// pg cannot cancel pool.connect(). A request in its queue may later turn into an
// attempt to connect, which a silent server never ends, and nothing tells whose
// attempt that is. So our requests wait here instead, and go to the pool only
// when it will serve them at once. Only this file knows the pool's private lists.

import type { Pool, PoolClient } from "pg";

/** The pool has no event for the room that a failed attempt to connect leaves. */
const ROOM_CHECK_INTERVAL = 10;

interface PoolLists {
  _clients: { connection?: { stream: { destroy(): void } }; end(): unknown }[];
  _idle: { client: PoolClient; timeoutId?: NodeJS.Timeout }[];
  _pendingQueue: unknown[];
}

type Receive = (error: Error | undefined, client?: PoolClient) => void;

interface Request {
  receive: Receive;
  /** How many of the application's requests came first, and have yet to be served */
  ahead: number;
  /** The connection that the pool is opening for it */
  attempt?: PoolLists["_clients"][number] | undefined;
}

export class Lender {
  private readonly pool: Pool & PoolLists;
  private readonly waiting = new Set<Request>();
  private timer: NodeJS.Timeout | undefined;
  /** Our latest entry in the pool's queue; see onRelease */
  private queued: unknown;

  constructor(pool: Pool) {
    this.pool = pool as Pool & PoolLists;
  }

  /**
   * Calls `receive` once, with a connection or an error. The returned function
   * calls the request off, unless the pool has a connectionTimeoutMillis to end it.
   */
  take(receive: Receive): () => void {
    const request: Request = { receive, ahead: this.pool.waitingCount };
    if (this.pool.options.connectionTimeoutMillis) {
      this.send(request);
      return () => {};
    }
    if (this.waiting.size === 0 && this.isServing) this.send(request);
    else this.startWaiting(request);

    return () => {
      const { attempt } = request;
      this.leaveQueue();
      if (this.stopWaiting(request)) receive(new Error("called off"));
      else if (attempt?.connection) attempt.connection.stream.destroy();
      else attempt?.end(); // pg-native
    };
  }

  /** Polls renew the pool's idle timer for ever, which must not keep the process running. */
  allowExit(client: PoolClient): void {
    const idle = this.pool._idle.find((item) => item.client === client);
    if (!idle) return;
    idle.timeoutId?.unref();
    (client as { unref?(): void }).unref?.();
  }

  /** Whether a request would get an idle connection, a new one, or an error */
  private get isServing(): boolean {
    const { idleCount, waitingCount, totalCount, options, ending } = this.pool;
    if (ending) return true;
    return idleCount > 0 ? idleCount > waitingCount : totalCount < options.max;
  }

  private send(request: Request): void {
    const { pool } = this;
    const before = pool.totalCount;
    pool.connect((error, client) => {
      request.attempt = undefined;
      this.stopWaiting(request);
      request.receive(error, client);
    });
    if (pool.totalCount > before) request.attempt = pool._clients.at(-1);
  }

  private startWaiting(request: Request): void {
    if (this.waiting.add(request).size > 1) return;
    this.pool.on("release", this.onRelease).on("remove", this.leaveQueue);
    this.timer = setInterval(this.sendWaiting, ROOM_CHECK_INTERVAL);
    process.nextTick(this.sendWaiting);
  }

  private stopWaiting(request: Request): boolean {
    const wasWaiting = this.waiting.delete(request);
    if (wasWaiting && this.waiting.size === 0) {
      this.pool.off("release", this.onRelease).off("remove", this.leaveQueue);
      clearInterval(this.timer);
    }
    return wasWaiting;
  }

  private readonly sendWaiting = (): void => {
    this.leaveQueue();
    for (const request of this.waiting) {
      if (!this.isServing) return;
      this.stopWaiting(request);
      this.send(request);
    }
  };

  /**
   * Runs just before the pool gives a returned connection to the head of its
   * queue. A busy application may never leave one idle, so a request whose turn
   * has come goes there, and steps out again if the connection is closed instead.
   */
  private readonly onRelease = (): void => {
    const { pool } = this;
    const [first] = this.waiting;
    this.leaveQueue();
    for (const request of this.waiting) request.ahead--;
    if (first && first.ahead < 0 && pool.idleCount === 0 && !this.isServing) {
      this.send(first);
      this.queued = pool._pendingQueue.pop();
      pool._pendingQueue.unshift(this.queued);
    }
    process.nextTick(this.sendWaiting);
  };

  private readonly leaveQueue = (): void => {
    const at = this.pool._pendingQueue.indexOf(this.queued);
    if (at >= 0) this.pool._pendingQueue.splice(at, 1);
  };
}
