// A bound on how many requests run at once.

export interface Permit {
  /** What to wait for, unless a permit was free */
  turn?: Promise<void>;
  /** Gives the permit back, or stops waiting for it. Call it once. */
  release(): void;
}

export class Semaphore {
  private readonly urgent = new Set<() => void>();
  private readonly ordinary = new Set<() => void>();

  constructor(private free: number) {}

  /** Permits are granted in the order of asking, urgent ones first. */
  acquire(isUrgent: boolean): Permit {
    if (this.free > 0) {
      this.free--;
      return { release: () => this.handOn() };
    }
    const queue = isUrgent ? this.urgent : this.ordinary;
    let grant: () => void;
    const turn = new Promise<void>((resolve) => {
      grant = resolve;
      queue.add(grant);
    });
    return {
      turn,
      release: () => {
        if (!queue.delete(grant)) this.handOn();
      },
    };
  }

  private handOn(): void {
    const queue = this.urgent.size > 0 ? this.urgent : this.ordinary;
    const [grant] = queue;
    if (grant) {
      queue.delete(grant);
      grant();
    } else {
      this.free++;
    }
  }
}
