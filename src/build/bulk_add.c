/*
 * bulk_add.c
 *		Adding all of an index's keys to the bits that are being built.
 *
 * Setting each key's bits as it comes would cost a cache miss, and an atomic
 * operation for each bit, since writers use the same bits.  So we collect many
 * hashes for each range of the filter, and leave them to bloom_add_range().
 * The same goes for a locator, whose entries stand in for the hashes.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "miscadmin.h"
#include "utils/memutils.h"

#include "build/bulk_add.h"
#include "build/worker_xact.h"

#define RANGE_BYTES ((uint64) BLOOM_RANGE_BLOCKS * BLOOM_BLOCK_BYTES)

/* How many hashes we collect for each block, if maintenance_work_mem allows */
#define HASHES_PER_BLOCK 16

/*
 * With fewer hashes than this, adding a whole range costs more than it saves.
 */
#define MIN_HASHES_FOR_RANGE (BLOOM_RANGE_BLOCKS / 2)

/* The hashes that have been collected for one array of bits */
typedef struct Ranges
{
	uint64 count;
	uint64 capacity; /* of each range */
	uint32 *lengths;
	uint64_t *hashes;
} Ranges;

struct BulkAdd
{
	MemoryContext context; /* holds all of this */
	FilterBits bits;
	uint64_t *scratch;
	Ranges bloom;
	Ranges locator; /* all zeroes if there is none */
};

/* Allocates memory that is written all over, so it gains from huge pages. */
static void *
allocate_hashes(MemoryContext context, size_t bytes)
{
	char *memory = MemoryContextAllocHuge(context, bytes);

#ifdef MADV_HUGEPAGE
	char *start = (char *) TYPEALIGN(sysconf(_SC_PAGESIZE), memory);

	/* This is only advice, so a failure does not matter. */
	if (start < memory + bytes)
		(void) madvise(start, memory + bytes - start, MADV_HUGEPAGE);
#endif
	return memory;
}

/* Makes room for up to "total" hashes, for bits of this size. */
static Ranges
create_ranges(MemoryContext context, uint64 bytes, uint64 total)
{
	Ranges ranges = {.count = (bytes - 1) / RANGE_BYTES + 1};

	total = Min(total, ranges.count * BLOOM_RANGE_BLOCKS * HASHES_PER_BLOCK);

	/* A cache line more keeps the ranges from competing for one cache set. */
	ranges.capacity =
		total / ranges.count + PG_CACHE_LINE_SIZE / sizeof(uint64_t);
	ranges.lengths =
		MemoryContextAllocZero(context, ranges.count * sizeof(uint32));
	ranges.hashes = allocate_hashes(context, ranges.count * ranges.capacity *
												 sizeof(uint64_t));
	return ranges;
}

/* Prepares to add about this many names, in a child of the current context. */
BulkAdd *
bulk_add_begin(FilterBits bits, int64 names)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "username_bloom bulk add", ALLOCSET_SMALL_SIZES);
	BulkAdd *bulk = MemoryContextAlloc(context, sizeof(BulkAdd));
	bool has_locator = bits.locator.words != NULL;
	uint64 total = (uint64) maintenance_work_mem * 1024 / sizeof(uint64_t);

	total = Min(has_locator ? total / 2 : total, (uint64) names);
	*bulk = (BulkAdd){
		.context = context,
		.bits = bits,
		.bloom = create_ranges(context, bloom_bytes(bits.bloom.size), total)};
	if (has_locator)
		bulk->locator =
			create_ranges(context, locator_bytes(bits.locator.size), total);
	bulk->scratch = (uint64_t *) TYPEALIGN(
		BLOOM_BLOCK_BYTES,
		MemoryContextAlloc(context, RANGE_BYTES + BLOOM_BLOCK_BYTES));
	return bulk;
}

static inline uint64_t *
hashes_of(const Ranges *ranges, uint64 range)
{
	return ranges->hashes + range * ranges->capacity;
}

/* Appends a hash to a range.  Returns true if the range is now full. */
static inline bool
collect(const Ranges *ranges, uint64 range, uint64_t hash)
{
	uint32 place = ranges->lengths[range]++;
	uint64_t *next = hashes_of(ranges, range) + place;

	/* The CPU's own prefetcher cannot follow so many ranges. */
	__builtin_prefetch((char *) next + PG_CACHE_LINE_SIZE, 1);
	*next = hash;
	return place + 1 == ranges->capacity;
}

/* Sets the bits of the hashes that have been collected for a range. */
static void
flush_bloom_range(BulkAdd *bulk, uint64 range)
{
	const uint64_t *hashes = hashes_of(&bulk->bloom, range);
	uint32 length = bulk->bloom.lengths[range];

	if (length >= MIN_HASHES_FOR_RANGE)
		bloom_add_range(&bulk->bits.bloom, range, hashes, length,
						bulk->scratch);
	else
		bloom_add_batch(&bulk->bits.bloom, hashes, length);
	bulk->bloom.lengths[range] = 0;
}

/* The same for the locator */
static void
flush_locator_range(BulkAdd *bulk, uint64 range)
{
	const uint64_t *entries = hashes_of(&bulk->locator, range);
	uint32 length = bulk->locator.lengths[range];

	if (length >= MIN_HASHES_FOR_RANGE)
		locator_add_range(&bulk->bits.locator, range, entries, length,
						  bulk->scratch);
	else
		locator_add_batch(&bulk->bits.locator, entries, length);
	bulk->locator.lengths[range] = 0;
}

/*
 * Adds keys of one table or partition by their hashes.  Their bits may not be
 * set until the finish.
 */
void
bulk_add_hashes(BulkAdd *bulk, Oid table, const uint64_t *hashes, int count)
{
	const BulkAdd copy = *bulk; /* which the stores cannot alias */

	for (int i = 0; i < count; i++)
	{
		uint64 range = bloom_block_number(&copy.bits.bloom, hashes[i]) /
					   BLOOM_RANGE_BLOCKS;

		if (collect(&copy.bloom, range, hashes[i]))
			flush_bloom_range(bulk, range);
	}
	for (int i = 0; copy.locator.count > 0 && i < count; i++)
	{
		uint64_t entry = locator_entry(hashes[i], locator_slot(table));
		uint64 range = locator_block_number(&copy.bits.locator, entry) /
					   LOCATOR_RANGE_BLOCKS;

		if (collect(&copy.locator, range, entry))
			flush_locator_range(bulk, range);
	}
}

/* Sets the bits of every key that was added. */
void
bulk_add_finish(BulkAdd *bulk)
{
	for (uint64 range = 0; range < Max(bulk->bloom.count, bulk->locator.count);
		 range++)
	{
		worker_xact_check_for_exit();
		if (range < bulk->bloom.count)
			flush_bloom_range(bulk, range);
		if (range < bulk->locator.count)
			flush_locator_range(bulk, range);
	}
}

/* Frees all the memory, whether or not the keys' bits have been set. */
void
bulk_add_free(BulkAdd *bulk)
{
	MemoryContextDelete(bulk->context);
}
