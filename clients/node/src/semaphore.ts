// A bound on how many requests run at once.

export interface Permit {
  granted: Promise<void>;
  /** Gives the permit back, or stops waiting for it. Call it once. */
  release(): void;
}

export class Semaphore {
  private readonly urgent = new Set<() => void>();
  private readonly ordinary = new Set<() => void>();

  constructor(private free: number) {}

  /** Permits are granted in the order of asking, urgent ones first. */
  acquire(isUrgent: boolean): Permit {
    const queue = isUrgent ? this.urgent : this.ordinary;
    let grant: () => void;
    const granted = new Promise<void>((resolve) => {
      grant = resolve;
      queue.add(grant);
    });
    this.grantNext();
    return {
      granted,
      release: () => {
        if (queue.delete(grant)) return;
        this.free++;
        this.grantNext();
      },
    };
  }

  private grantNext(): void {
    const queue = this.urgent.size > 0 ? this.urgent : this.ordinary;
    const [grant] = queue;
    if (!grant || this.free === 0) return;
    queue.delete(grant);
    this.free--;
    grant();
  }
}
