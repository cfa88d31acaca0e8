/*
 * locator.h
 *		Which partitions may hold a key, in memory that the caller owns.
 *
 * Nothing here knows of PostgreSQL.  Any number of processes may add and find
 * at once: bits are only ever set, and they are set atomically.
 */
#ifndef LOCATOR_H
#define LOCATOR_H

#include "bloom/bloom.h"

/* All the bits of a key lie in one block, which has as many bits as slots. */
#define LOCATOR_SLOTS 4096
#define LOCATOR_BLOCK_BYTES (LOCATOR_SLOTS / 8)

/* With fewer, a locator rules out too few partitions to be worth keeping. */
#define LOCATOR_MIN_HASHES 3
#define LOCATOR_MAX_HASHES 19

/* The blocks in a range, which is as large as a Bloom filter's */
#define LOCATOR_RANGE_BLOCKS \
	(BLOOM_RANGE_BLOCKS * BLOOM_BLOCK_BYTES / LOCATOR_BLOCK_BYTES)

/* Bit s % 64 of word s / 64: a partition with slot s may hold the key. */
typedef struct LocatorSlots
{
	uint64_t words[LOCATOR_SLOTS / 64];
} LocatorSlots;

/* All zeroes stands for no locator. */
typedef struct LocatorSize
{
	uint64_t blocks;
	uint32_t hashes; /* bits set for each key in each partition that has it */
} LocatorSize;

typedef struct Locator
{
	uint64_t *words; /* zeroed at first */
	LocatorSize size;
} Locator;

/*
 * A partition's slot, from its table's OID.  The modulus is a prime, because
 * partitions that are created together have evenly spaced OIDs.
 */
static inline uint32_t
locator_slot(uint32_t table_oid)
{
	return table_oid % 4093;
}

/* True if a partition with this slot may hold the key. */
static inline bool
locator_slots_contain(const LocatorSlots *slots, uint32_t slot)
{
	return (slots->words[slot / 64] >> (slot % 64)) & 1;
}

/*
 * Packs a key's bloom_hash() and a slot into one word.  The hash is mixed
 * again, so that keys which share a Bloom filter's block or bits share nothing
 * here.  The constants are those of MurmurHash3's finalizer.
 */
static inline uint64_t
locator_entry(uint64_t hash, uint32_t slot)
{
	hash = (hash ^ (hash >> 33)) * UINT64_C(0xff51afd7ed558ccd);
	hash = (hash ^ (hash >> 33)) * UINT64_C(0xc4ceb9fe1a85ec53);
	return hash - hash % LOCATOR_SLOTS + slot;
}

/* The block that an entry's key picks */
static inline uint64_t
locator_block_number(const Locator *locator, uint64_t entry)
{
	uint64_t key = entry - entry % LOCATOR_SLOTS;

	return (uint64_t) (((__uint128_t) key * locator->size.blocks) >> 64);
}

/* The memory that a locator of this size needs */
static inline uint64_t
locator_bytes(LocatorSize size)
{
	return size.blocks * LOCATOR_BLOCK_BYTES;
}

extern LocatorSize locator_size_for_hashes(uint64_t keys, uint32_t hashes);
extern LocatorSize locator_size_for_partitions(uint64_t keys,
											   uint32_t partitions);
extern LocatorSize locator_size_within(uint64_t keys, uint32_t partitions,
									   uint64_t bytes);

extern void locator_prefetch(const Locator *locator, uint64_t entry);
extern bool locator_add(const Locator *locator, uint64_t entry);
extern void locator_add_batch(const Locator *locator, const uint64_t *entries,
							  size_t count);
extern void locator_add_range(const Locator *locator, uint64_t range,
							  const uint64_t *entries, size_t count,
							  uint64_t *scratch);

extern void locator_find(const Locator *locator, uint64_t hash,
						 LocatorSlots *slots);
extern void locator_find_portable(const Locator *locator, uint64_t hash,
								  LocatorSlots *slots);

#endif /* LOCATOR_H */
