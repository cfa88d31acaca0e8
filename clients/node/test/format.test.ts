// The document, the server and the client agree on the format; damage is rejected.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import {
  BLOCK_BYTES,
  Bloom,
  blockOf,
  hashOf,
  MAX_HASHES,
  positionsOf,
} from "../src/bloom.js";
import {
  CorruptExportError,
  type Header,
  readBits,
  readHeader,
} from "../src/export.js";
import { keyEncoder, OpaqueKeyError } from "../src/key-form.js";
import {
  builtOnServer,
  createUsers,
  exportedChunks,
  inCheckout,
  insertRows,
  numbered,
  signUp,
  sql,
} from "./support/server.js";
import { codeBlocks, table } from "./support/vectors.js";

const SAMPLE: Buffer[] = codeBlocks("A whole export", "text").map((hex) =>
  Buffer.from(hex.replace(/\s/g, ""), "hex"),
);
const SAMPLE_NAMES = ["ada", "grace", "zoë"];

async function parse(
  chunks: Buffer[],
): Promise<{ header: Header; bloom: Bloom }> {
  const rest = chunks.map((chunk) => Buffer.from(chunk));
  const next = async () => rest.shift();
  const header = await readHeader(next);
  return { header, bloom: await readBits(header, next) };
}

function littleEndian(value: bigint): Buffer {
  const bytes = Buffer.alloc(8);
  bytes.writeBigUInt64LE(value);
  return bytes;
}

function withChecksum(body: Buffer, seed: bigint): Buffer {
  return Buffer.concat([
    body,
    littleEndian(hashOf(body, BigInt.asUintN(64, seed))),
  ]);
}

/** The chunks that must follow this header in an export of exactly these keys */
function chunksFor(header: Header, keys: (string | Buffer)[]): Buffer[] {
  const bits = Buffer.alloc(Number(header.blocks) * BLOCK_BYTES);
  const bloom = new Bloom(
    { ...header, blocksPerChunk: Number(header.blocks) },
    [bits],
  );
  for (const key of keys) bloom.add(hashOf(key, header.seed));

  const size = header.blocksPerChunk * BLOCK_BYTES;
  return Array.from({ length: Math.ceil(bits.length / size) }, (_, n) =>
    withChecksum(
      bits.subarray(n * size, (n + 1) * size),
      header.seed + BigInt(n + 1),
    ),
  );
}

async function assertHoldsExactly(
  chunks: Buffer[],
  keys: (string | Buffer)[],
): Promise<Header> {
  const { header, bloom } = await parse(chunks);
  assert.ok(
    Buffer.concat(chunks.slice(1)).equals(
      Buffer.concat(chunksFor(header, keys)),
    ),
  );
  assert.ok(keys.every((key) => !bloom.lacks(hashOf(key, header.seed))));
  return header;
}

function sampleWithHeader(change: (fields: Buffer) => void): Buffer[] {
  const fields = Buffer.from((SAMPLE[0] as Buffer).subarray(0, 56));
  change(fields);
  return SAMPLE.with(0, withChecksum(fields, 0n));
}

test("the client reproduces the document's hashes, blocks and positions", () => {
  for (const [key, seed, hex, blocks, block, positions] of table(
    "Hashes and bits",
  ) as [string, string, string, string, string, string][]) {
    const hash = hashOf(JSON.parse(key), BigInt(seed));
    assert.equal(hash, BigInt(hex));
    assert.equal(blockOf(hash, BigInt(blocks)), Number(block));
    const expected = positions.split(" ").map(Number);
    assert.deepEqual(positionsOf(hash, expected.length), expected);
  }
});

test("the document lists the client's salts", () => {
  const salts =
    codeBlocks("From a key to its bits", "text")
      .join()
      .match(/0x\w{8}/g) ?? [];
  assert.equal(salts.length, MAX_HASHES);
  for (let low = 1n; low < 2n ** 32n; low *= 2n) {
    const expected = salts.map((salt) =>
      Number(BigInt.asUintN(32, low * BigInt(salt)) >> 23n),
    );
    assert.deepEqual(positionsOf(low, MAX_HASHES), expected);
  }
});

test("the server and the client make the document's keys", async () => {
  for (const [columns, key, form, name, expected] of table(
    "Names and keys",
  ) as [string, string, string, string, string][]) {
    await createUsers([JSON.parse(name)], {
      columns: `username ${columns}`,
      key,
    });
    const chunks = await exportedChunks();
    assert.equal((await parse(chunks)).header.keyForm, Number(form));

    if (expected === "opaque") {
      assert.throws(() => keyEncoder(Number(form)), OpaqueKeyError);
      continue;
    }
    const made = keyEncoder(Number(form))([JSON.parse(name)]);
    assert.equal(made, expected === "none" ? undefined : JSON.parse(expected));
    if (made !== undefined) await assertHoldsExactly(chunks, [made]);
  }
});

test("the server and the client make the document's keys of columns", async () => {
  for (const [columns, key, form, json, hex] of table("Values and keys") as [
    string,
    string,
    string,
    string,
    string,
  ][]) {
    const values = JSON.parse(json);
    await createUsers([], { columns, key });
    await insertRows([values]);
    const chunks = await exportedChunks();
    const expected = Buffer.from(hex.replaceAll(" ", ""), "hex");
    const { keyForm } = await assertHoldsExactly(chunks, [expected]);
    assert.equal(keyForm, Number(form));
    assert.deepEqual(keyEncoder(keyForm)(values), expected);
  }
});

test("the document's export and the server's differ only by seed and cursor", async () => {
  await sql("DROP TABLE IF EXISTS users");
  await sql(codeBlocks("A whole export", "sql").join());
  await builtOnServer();
  const live = await assertHoldsExactly(await exportedChunks(), SAMPLE_NAMES);
  const sample = await assertHoldsExactly(SAMPLE, SAMPLE_NAMES);
  assert.deepEqual(
    { ...live, seed: sample.seed, cursor: sample.cursor },
    sample,
  );
});

test("an export that release 1.0.0 wrote opens, and holds its names", async () => {
  const file = inCheckout("test/fixtures/1.0.0/export.hex");
  const lines = (await readFile(file, "ascii")).trim().split("\n");
  const chunks = lines.map((hex) => Buffer.from(hex, "hex"));
  const keys = numbered("user", 51).slice(1);
  const { keyForm } = await assertHoldsExactly(chunks, keys);
  assert.equal(keyEncoder(keyForm)(["User1"]), "user1");
});

test("a large export has, bit for bit, what the client would set", async () => {
  const names = numbered("user", 5000);
  await createUsers(names, { capacity: 3_000_000 });
  const chunks = await exportedChunks();
  assert.ok(chunks.length > 3);
  await assertHoldsExactly(chunks, names);

  const swapped = chunks
    .with(1, chunks[2] as Buffer)
    .with(2, chunks[1] as Buffer);
  await assert.rejects(
    parse(swapped),
    /chunk 1 of the export fails its checksum/,
  );
});

test("at the lowest rate too, the server sets the bits that the client would", async () => {
  const names = numbered("user", 500);
  await createUsers(names);
  await sql("SELECT username_bloom.attach('users_key', 0.000001)");
  await builtOnServer();
  assert.ok(
    (await assertHoldsExactly(await exportedChunks(), names)).hashes >= 16,
  );
});

test("the feed gives the client's hashes, at every length that XXH3 treats apart", async () => {
  await createUsers([]);
  const { seed, cursor } = (await parse(await exportedChunks())).header;
  const names = [0, 1, 3, 4, 8, 9, 16, 17, 128, 129, 240, 241, 1025].map(
    (length) => "x".repeat(length),
  );
  await signUp(...names);
  assert.deepEqual(
    await sql(
      "SELECT hashes FROM username_bloom.changes('users_key', $1)",
      cursor,
    ),
    [Buffer.concat(names.map((name) => littleEndian(hashOf(name, seed))))],
  );
});

test("an export with any one bit flipped is rejected", async () => {
  for (const [n, chunk] of SAMPLE.entries()) {
    for (let bit = 0; bit < chunk.length * 8; bit++) {
      const damaged = Buffer.from(chunk);
      damaged[bit >> 3] = chunk.readUInt8(bit >> 3) ^ (1 << (bit & 7));
      await assert.rejects(parse(SAMPLE.with(n, damaged)), CorruptExportError);
    }
  }
});

test("an export cut short anywhere, or too long, is rejected", async () => {
  for (const [n, chunk] of SAMPLE.entries()) {
    await assert.rejects(parse(SAMPLE.slice(0, n)), CorruptExportError);
    for (let length = 0; length < chunk.length; length++) {
      await assert.rejects(
        parse(SAMPLE.with(n, chunk.subarray(0, length))),
        CorruptExportError,
      );
    }
  }
  await assert.rejects(
    parse([...SAMPLE, ...SAMPLE]),
    /goes on after its last block/,
  );
});

test("a header with a good checksum and impossible contents is rejected", async () => {
  const changes: [number, number, RegExp][] = [
    [8, 2, /format version 2/],
    [24, 0, /impossible size: 0 blocks/],
    [28, 2 ** 31, /chunk 1 of the export has/],
    [32, 0, /impossible size.* 0 hashes/],
    [32, MAX_HASHES + 1, /impossible size.* 25 hashes/],
    [36, 0, /impossible size.* 0 to a chunk/],
  ];
  for (const [offset, value, message] of changes) {
    await assert.rejects(
      parse(sampleWithHeader((fields) => fields.writeUInt32LE(value, offset))),
      message,
    );
  }
});
