// The bit layout of a filter, as docs/export-format.md gives it.

import { xxh3 } from "@node-rs/xxhash";

export const BLOCK_BYTES = 64;

const SALTS = Uint32Array.of(
  0x6a09e667,
  0xbb67ae85,
  0x3c6ef373,
  0xa54ff53b,
  0x510e527f,
  0x9b05688d,
  0x1f83d9ab,
  0x5be0cd19,
  0xcbbb9d5d,
  0x629a292b,
  0x9159015b,
  0x152fecd9,
  0x67332667,
  0x8eb44a87,
  0xdb0c2e0d,
  0x47b5481d,
  0xae5f9157,
  0xcf6c85d3,
  0x2f73477d,
  0x6d1826cb,
  0x8b43d457,
  0xe360b597,
  0x1c456003,
  0x6f196331,
);

export const MAX_HASHES = SALTS.length;

export interface Layout {
  seed: bigint;
  blocks: bigint;
  /** Bits set per key */
  hashes: number;
  blocksPerChunk: number;
}

export function hashOf(key: string | Uint8Array, seed: bigint): bigint {
  return xxh3.xxh64(key, seed);
}

export function blockOf(hash: bigint, blocks: bigint): number {
  return Number((hash * blocks) >> 64n);
}

export function positionsOf(hash: bigint, hashes: number): number[] {
  const low = Number(BigInt.asUintN(32, hash));
  const positions: number[] = [];
  for (let i = 0; i < hashes; i++) {
    positions.push(Math.imul(low, SALTS[i] as number) >>> 23);
  }
  return positions;
}

/** The bits stay in the chunks they came in: a filter can outgrow one Buffer. */
export class Bloom {
  constructor(
    readonly layout: Layout,
    private readonly chunks: readonly Buffer[],
  ) {}

  get sizeBytes(): number {
    return Number(this.layout.blocks) * BLOCK_BYTES;
  }

  add(hash: bigint): void {
    const { chunk, start } = this.locate(hash);
    for (const position of positionsOf(hash, this.layout.hashes)) {
      const at = start + (position >> 3);
      chunk[at] = chunk.readUInt8(at) | (1 << (position & 7));
    }
  }

  /** True is certain: the key was never added. */
  lacks(hash: bigint): boolean {
    const { chunk, start } = this.locate(hash);
    return positionsOf(hash, this.layout.hashes).some(
      (position) =>
        (chunk.readUInt8(start + (position >> 3)) & (1 << (position & 7))) ===
        0,
    );
  }

  private locate(hash: bigint): { chunk: Buffer; start: number } {
    const { blocks, blocksPerChunk } = this.layout;
    const block = blockOf(hash, blocks);
    return {
      chunk: this.chunks[Math.floor(block / blocksPerChunk)] as Buffer,
      start: (block % blocksPerChunk) * BLOCK_BYTES,
    };
  }
}
