// Reading and checking the chunks of username_bloom.export.

import {
  BLOCK_BYTES,
  Bloom,
  hashOf,
  type Layout,
  MAX_HASHES,
} from "./bloom.js";

const MAGIC = "UBLOOMEX";
const VERSION = 1;
const HEADER_BYTES = 64;
const CHECKSUM_BYTES = 8;

export class CorruptExportError extends Error {
  override name = "CorruptExportError";
}

export interface Header extends Layout {
  keyForm: number;
  cursor: Buffer;
}

/** Gives the export's next chunk, and undefined after the last. */
export type NextChunk = () => Promise<Buffer | undefined>;

export async function readHeader(next: NextChunk): Promise<Header> {
  const chunk = await next();
  if (chunk?.toString("latin1", 0, MAGIC.length) !== MAGIC) {
    throw new CorruptExportError(`the export does not start with ${MAGIC}`);
  }
  // The version comes first, as another one may have another header.
  if (chunk.length >= 12 && chunk.readUInt32LE(8) !== VERSION) {
    throw new CorruptExportError(
      `the export has format version ${chunk.readUInt32LE(8)}, and this client reads only ${VERSION}`,
    );
  }
  const fields = checkedBody(chunk, 0, HEADER_BYTES - CHECKSUM_BYTES, 0n);
  const header: Header = {
    keyForm: fields.readUInt32LE(12),
    seed: fields.readBigUInt64LE(16),
    blocks: fields.readBigUInt64LE(24),
    hashes: fields.readUInt32LE(32),
    blocksPerChunk: fields.readUInt32LE(36),
    cursor: fields.subarray(40, 56),
  };
  const { blocks, hashes, blocksPerChunk } = header;
  if (blocks < 1n || blocksPerChunk < 1 || hashes < 1 || hashes > MAX_HASHES) {
    throw new CorruptExportError(
      `the export has an impossible size: ${blocks} blocks, ${blocksPerChunk} to a chunk, ${hashes} hashes`,
    );
  }
  return header;
}

export async function readBits(
  layout: Layout,
  next: NextChunk,
): Promise<Bloom> {
  const chunks: Buffer[] = [];
  for (
    let left = Number(layout.blocks);
    left > 0;
    left -= layout.blocksPerChunk
  ) {
    const number = chunks.length + 1;
    const chunk = await next();
    if (!chunk) {
      throw new CorruptExportError(`the export ends before chunk ${number}`);
    }
    const bytes = Math.min(left, layout.blocksPerChunk) * BLOCK_BYTES;
    const seed = BigInt.asUintN(64, layout.seed + BigInt(number));
    chunks.push(checkedBody(chunk, number, bytes, seed));
  }
  if (await next()) {
    throw new CorruptExportError("the export goes on after its last block");
  }
  return new Bloom(layout, chunks);
}

function checkedBody(
  chunk: Buffer,
  number: number,
  bytes: number,
  seed: bigint,
): Buffer {
  if (chunk.length !== bytes + CHECKSUM_BYTES) {
    throw new CorruptExportError(
      `chunk ${number} of the export has ${chunk.length} bytes, not ${bytes + CHECKSUM_BYTES}`,
    );
  }
  const body = chunk.subarray(0, bytes);
  if (hashOf(body, seed) !== chunk.readBigUInt64LE(bytes)) {
    throw new CorruptExportError(
      `chunk ${number} of the export fails its checksum`,
    );
  }
  return body;
}
