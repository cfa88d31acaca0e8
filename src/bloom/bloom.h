/*
 * bloom.h
 *		A blocked Bloom filter over memory that the caller owns.
 *
 * Nothing here knows of PostgreSQL.  Any number of processes may add and probe
 * at once: bits are only ever set, and they are set atomically.
 */
#ifndef BLOOM_H
#define BLOOM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef __SIZEOF_INT128__
#error "username_bloom needs a 64-bit machine"
#endif

/* All the bits of a key lie in one block, which is one cache line. */
#define BLOOM_BLOCK_BYTES 64
#define BLOOM_BLOCK_BITS 512
#define BLOOM_MAX_HASHES 24

/* The blocks in a range: 256 kB, which fit in a CPU's second-level cache */
#define BLOOM_RANGE_BLOCKS 4096

typedef struct BloomSize
{
	uint64_t blocks;
	uint32_t hashes; /* bits set per key */
} BloomSize;

typedef struct Bloom
{
	uint64_t *words; /* zeroed at first, and aligned to a block */
	BloomSize size;
	uint64_t seed;
} Bloom;

/* The arithmetic, in bloom_size.c */
extern BloomSize bloom_size_for_rate(uint64_t keys, double rate);
extern BloomSize bloom_size_for_blocks(uint64_t keys, uint64_t blocks);
extern double bloom_expected_rate(BloomSize size, uint64_t keys);

/* The memory that a filter of this size needs */
static inline uint64_t
bloom_bytes(BloomSize size)
{
	return size.blocks * BLOOM_BLOCK_BYTES;
}

/* The block that a hash picks */
static inline uint64_t
bloom_block_number(const Bloom *bloom, uint64_t hash)
{
	return (uint64_t) (((__uint128_t) hash * bloom->size.blocks) >> 64);
}

extern uint64_t bloom_hash(const Bloom *bloom, const void *key, size_t length);
extern uint64_t bloom_signature(void);

extern bool bloom_add(const Bloom *bloom, uint64_t hash);
extern bool bloom_claim(const Bloom *bloom, uint64_t hash);
extern void bloom_add_batch(const Bloom *bloom, const uint64_t *hashes,
							size_t count);

extern void bloom_add_range(const Bloom *bloom, uint64_t range,
							const uint64_t *hashes, size_t count,
							uint64_t *scratch);
extern void bloom_merge_words(uint64_t *words, const uint64_t *scratch,
							  size_t count);

extern bool bloom_lacks(const Bloom *bloom, uint64_t hash);
extern void bloom_lacks_batch(const Bloom *bloom, const uint64_t *hashes,
							  size_t count, bool *lacks);

extern bool bloom_lacks_portable(const Bloom *bloom, uint64_t hash);

extern void bloom_prefetch(const Bloom *bloom, uint64_t hash);

typedef struct BloomLoad
{
	double fill; /* share of the bits that are set */
	double rate; /* estimated false positive rate */
} BloomLoad;

extern BloomLoad bloom_measure(const Bloom *bloom);

#endif /* BLOOM_H */
