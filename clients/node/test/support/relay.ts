// A loopback relay to the test server, which can delay or change its replies.

import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import type { TestContext } from "node:test";
import type { PoolConfig } from "pg";

export class Relay {
  /** Sees each piece of a reply first, and may change it. */
  onReply: (data: Buffer) => void = () => {};

  /** While set, the server seems to be down. */
  refusing = false;

  /** While set, the client hears nothing, and the server does not see it hang up. */
  holding = false;

  private held: { to: Socket; data: Buffer }[] = [];
  private readonly sockets: Socket[] = [];
  private readonly listener = createServer({ noDelay: true }, (client) =>
    this.serve(client),
  );

  static async start(t: TestContext): Promise<Relay> {
    const relay = new Relay();
    await once(relay.listener.listen(0, "127.0.0.1"), "listening");
    t.after(() => {
      relay.listener.close();
      relay.cut();
    });
    return relay;
  }

  get address(): PoolConfig {
    return {
      host: "127.0.0.1",
      port: (this.listener.address() as AddressInfo).port,
    };
  }

  get heldPieces(): number {
    return this.held.length;
  }

  deliverHeld(): void {
    for (const { to, data } of this.held.splice(0)) to.write(data);
  }

  /** The client reads all the held pieces at once. */
  deliverHeldTogether(): void {
    const held = this.held.splice(0);
    held[0]?.to.write(Buffer.concat(held.map(({ data }) => data)));
  }

  resume(): void {
    this.holding = false;
    this.deliverHeld();
  }

  /** The connections that were waiting for a reply never get it. */
  resumeWithoutHeld(): void {
    this.held = [];
    this.resume();
  }

  cut(): void {
    for (const socket of this.sockets.splice(0)) socket.destroy();
  }

  private serve(client: Socket): void {
    if (this.refusing) {
      client.destroy();
      return;
    }
    const server = connect(
      `${process.env.PGHOST}/.s.PGSQL.${process.env.PGPORT}`,
    );
    this.sockets.push(client, server);
    for (const [from, to] of [
      [client, server],
      [server, client],
    ] as const) {
      from.on("error", () => {}); // A close follows.
      from.on("close", () => this.holding || to.end());
    }
    client.on("data", (data) => server.write(data));
    server.on("data", (data) => {
      this.onReply(data);
      if (this.holding) this.held.push({ to: client, data });
      else client.write(data);
    });
  }
}
