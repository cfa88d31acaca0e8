/*
 * locator.c
 *		Recording which partitions hold a key, and finding them again.
 *
 * A key picks a block and a few positions in it.  Adding the key for a
 * partition sets the bit at each position plus the partition's slot, wrapping
 * around within the block.  So the block, rotated back by a position, has the
 * slot's bit set, and the AND of those rotations tests all slots at once.
 *
 * Saved filters depend on this layout: a change needs a new format version.
 */
#include "bloom/locator.h"

#include <math.h>
#include <string.h>

#define BLOCK_WORDS (LOCATOR_SLOTS / 64)
#define CACHE_LINE_WORDS 8

/* Keeps the top 12 bits of a 64-bit product: a position within a block */
#define POSITION_SHIFT 52

/* 2^64 divided by the golden ratio */
#define MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* A full locator wrongly names a partition for at most one key in 2^this. */
#define EXTRA_HASHES 3

/* A new table is likely to gain this many, so it is sized for them at once. */
#define MIN_PARTITIONS 16

/* How many entries ahead a batch prefetches */
#define PREFETCH_DISTANCE 4

/* Four words, which the compiler handles with whatever vectors the CPU has */
typedef uint64_t Vector __attribute__((vector_size(32), aligned(8), may_alias));

#define VECTOR_WORDS (sizeof(Vector) / sizeof(uint64_t))

/* The size at which this many keys set half of the bits */
LocatorSize
locator_size_for_hashes(uint64_t keys, uint32_t hashes)
{
	double bits = (double) keys * hashes / M_LN2;

	return (LocatorSize){(uint64_t) fmax(1, ceil(bits / LOCATOR_SLOTS)),
						 hashes};
}

/*
 * The size for keys that are spread over this many partitions; none for 0.  A
 * key counts once for each partition that holds it.  Each hash halves the
 * partitions that are wrongly named.
 */
LocatorSize
locator_size_for_partitions(uint64_t keys, uint32_t partitions)
{
	double hashes = ceil(log2(fmax(partitions, MIN_PARTITIONS))) + EXTRA_HASHES;

	if (partitions == 0)
		return (LocatorSize){0, 0};
	return locator_size_for_hashes(keys,
								   (uint32_t) fmin(hashes, LOCATOR_MAX_HASHES));
}

/* The same, or else the best that fits in "bytes", which may be none */
LocatorSize
locator_size_within(uint64_t keys, uint32_t partitions, uint64_t bytes)
{
	LocatorSize size = locator_size_for_partitions(keys, partitions);

	while (locator_bytes(size) > bytes)
	{
		if (size.hashes == LOCATOR_MIN_HASHES)
			return (LocatorSize){0, 0};
		size = locator_size_for_hashes(keys, size.hashes - 1);
	}
	return size;
}

static inline uint64_t *
block_of(const Locator *locator, uint64_t entry)
{
	return locator->words + locator_block_number(locator, entry) * BLOCK_WORDS;
}

/* Yields an entry's bits within its block, one after another */
typedef struct BitCursor
{
	uint64_t state;
	uint32_t slot;
} BitCursor;

static inline BitCursor
bits_of(uint64_t entry)
{
	return (BitCursor){entry / LOCATOR_SLOTS, entry % LOCATOR_SLOTS};
}

static inline uint32_t
next_bit(BitCursor *cursor)
{
	cursor->state *= MULTIPLIER;
	return ((cursor->state >> POSITION_SHIFT) + cursor->slot) % LOCATOR_SLOTS;
}

/* Starts loading the block of an entry's key into the CPU cache. */
void
locator_prefetch(const Locator *locator, uint64_t entry)
{
	const uint64_t *block = block_of(locator, entry);

	for (size_t i = 0; i < BLOCK_WORDS; i += CACHE_LINE_WORDS)
		__builtin_prefetch(block + i);
}

/*
 * Adds an entry.  Returns true if that set a bit, which proves that the key is
 * new to the partition.  Each atomic operation waits for its own cache line, so
 * prefetch the block first.
 */
bool
locator_add(const Locator *locator, uint64_t entry)
{
	uint64_t *block = block_of(locator, entry);
	BitCursor cursor = bits_of(entry);
	BitCursor again = cursor;
	uint64_t all_set = 1;

	for (uint32_t i = 0; i < locator->size.hashes; i++)
	{
		uint32_t bit = next_bit(&cursor);

		all_set &=
			__atomic_load_n(&block[bit / 64], __ATOMIC_RELAXED) >> (bit % 64);
	}
	if (all_set)
		return false;

	for (uint32_t i = 0; i < locator->size.hashes; i++)
	{
		uint32_t bit = next_bit(&again);

		__atomic_fetch_or(&block[bit / 64], UINT64_C(1) << (bit % 64),
						  __ATOMIC_RELAXED);
	}
	return true;
}

/* Adds many entries, prefetching their blocks. */
void
locator_add_batch(const Locator *locator, const uint64_t *entries, size_t count)
{
	for (size_t i = 0; i < count + PREFETCH_DISTANCE; i++)
	{
		if (i < count)
			locator_prefetch(locator, entries[i]);
		if (i >= PREFETCH_DISTANCE)
			locator_add(locator, entries[i - PREFETCH_DISTANCE]);
	}
}

/* Like bloom_add_range(), for one range of LOCATOR_RANGE_BLOCKS */
void
locator_add_range(const Locator *locator, uint64_t range,
				  const uint64_t *entries, size_t count, uint64_t *scratch)
{
	const Locator copy = *locator; /* which the stores cannot alias */
	uint64_t first = range * LOCATOR_RANGE_BLOCKS;
	uint64_t left = copy.size.blocks - first;
	size_t word_count =
		(left < LOCATOR_RANGE_BLOCKS ? left : LOCATOR_RANGE_BLOCKS) *
		BLOCK_WORDS;

	memset(scratch, 0, word_count * sizeof(uint64_t));
	for (size_t i = 0; i < count; i++)
	{
		uint64_t *block =
			scratch +
			(locator_block_number(&copy, entries[i]) - first) * BLOCK_WORDS;
		BitCursor cursor = bits_of(entries[i]);

		for (uint32_t nth = 0; nth < copy.size.hashes; nth++)
		{
			uint32_t bit = next_bit(&cursor);

			block[bit / 64] |= UINT64_C(1) << (bit % 64);
		}
	}
	bloom_merge_words(copy.words + first * BLOCK_WORDS, scratch, word_count);
}

/*
 * The body of locator_find(), compiled once for each instruction set.
 *
 * In two copies of the block, end to end, each rotation is a run of words.  The
 * loads need not be atomic: however they are torn, a bit that was set before
 * them is seen.
 */
static inline __attribute__((always_inline)) void
intersect_rotations(const Locator *locator, uint64_t hash, LocatorSlots *slots)
{
	uint64_t entry = locator_entry(hash, 0);
	const uint64_t *block = block_of(locator, entry);
	BitCursor cursor = bits_of(entry);
	uint64_t twice[2 * BLOCK_WORDS];

	for (size_t i = 0; i < BLOCK_WORDS; i += VECTOR_WORDS)
	{
		Vector words = *(const Vector *) &block[i];

		*(Vector *) &twice[i] = *(Vector *) &twice[BLOCK_WORDS + i] = words;
		*(Vector *) &slots->words[i] = ~(Vector){0};
	}
	for (uint32_t nth = locator->size.hashes; nth > 0; nth--)
	{
		uint32_t position = next_bit(&cursor);
		const uint64_t *run = &twice[position / 64];
		uint32_t shift = position % 64;

		/* The left shift is in two steps, since one of 64 is undefined. */
#pragma GCC unroll 16
		for (size_t i = 0; i < BLOCK_WORDS; i += VECTOR_WORDS)
			*(Vector *) &slots->words[i] &= *(const Vector *) &run[i] >> shift |
											*(const Vector *) &run[i + 1]
												<< 1 << (63 - shift);
	}
}

/* Like locator_find(), with the instructions that every CPU has */
void
locator_find_portable(const Locator *locator, uint64_t hash,
					  LocatorSlots *slots)
{
	intersect_rotations(locator, hash, slots);
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static void
find_avx2(const Locator *locator, uint64_t hash, LocatorSlots *slots)
{
	intersect_rotations(locator, hash, slots);
}
#endif

/*
 * Sets *slots for the key with this bloom_hash().  They include every slot that
 * the key was added with, and each other one by chance.  A locator of size zero
 * rules out none.
 */
void
locator_find(const Locator *locator, uint64_t hash, LocatorSlots *slots)
{
	if (locator->size.blocks == 0)
		memset(slots, 0xff, sizeof(LocatorSlots));
#ifdef __x86_64__
	else if (__builtin_cpu_supports("avx2"))
		find_avx2(locator, hash, slots);
#endif
	else
		locator_find_portable(locator, hash, slots);
}
