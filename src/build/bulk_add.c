/*
 * bulk_add.c
 *		Adding all of an index's keys to the bits that are being built.
 *
 * Setting each key's bits as it comes would cost a cache miss, and an atomic
 * operation for each bit, since writers use the same bits.  So we collect many
 * hashes for each range of the filter, and leave them to bloom_add_range().
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "miscadmin.h"
#include "utils/memutils.h"

#include "build/bulk_add.h"
#include "build/worker_xact.h"

/* How many hashes we collect for each block, if maintenance_work_mem allows */
#define HASHES_PER_BLOCK 16

/*
 * With fewer hashes than this, adding a whole range costs more than it saves.
 */
#define MIN_HASHES_FOR_RANGE (BLOOM_RANGE_BLOCKS / 2)

struct BulkAdd
{
	MemoryContext context; /* holds all of this */
	Bloom bloom;
	uint64_t *scratch;

	uint64 range_count;
	uint64 capacity; /* of each range */
	uint32 *counts;
	uint64_t *hashes;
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

/* Prepares to add about this many names, in a child of the current context. */
BulkAdd *
bulk_add_begin(Bloom bloom, int64 names)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "username_bloom bulk add", ALLOCSET_SMALL_SIZES);
	BulkAdd *bulk = MemoryContextAlloc(context, sizeof(BulkAdd));
	uint64 ranges = (bloom.size.blocks - 1) / BLOOM_RANGE_BLOCKS + 1;
	uint64 total = (uint64) maintenance_work_mem * 1024 / sizeof(uint64_t);

	total = Min(total, (uint64) names);
	total = Min(total, ranges * BLOOM_RANGE_BLOCKS * HASHES_PER_BLOCK);

	/* A cache line more keeps the ranges from competing for one cache set. */
	*bulk = (BulkAdd){.context = context,
					  .bloom = bloom,
					  .range_count = ranges,
					  .capacity = total / ranges +
								  PG_CACHE_LINE_SIZE / sizeof(uint64_t)};
	bulk->scratch = (uint64_t *) TYPEALIGN(
		BLOOM_BLOCK_BYTES,
		MemoryContextAlloc(context, (size_t) (BLOOM_RANGE_BLOCKS + 1) *
										BLOOM_BLOCK_BYTES));
	bulk->counts = MemoryContextAllocZero(context, ranges * sizeof(uint32));
	bulk->hashes =
		allocate_hashes(context, ranges * bulk->capacity * sizeof(uint64_t));
	return bulk;
}

/* Sets the bits of the hashes that have been collected for a range. */
static void
flush_range(BulkAdd *bulk, uint64 range)
{
	const uint64_t *hashes = bulk->hashes + range * bulk->capacity;

	if (bulk->counts[range] >= MIN_HASHES_FOR_RANGE)
		bloom_add_range(&bulk->bloom, range, hashes, bulk->counts[range],
						bulk->scratch);
	else
		bloom_add_batch(&bulk->bloom, hashes, bulk->counts[range]);
	bulk->counts[range] = 0;
}

/* Adds keys by their hashes.  Their bits may not be set until the finish. */
void
bulk_add_hashes(BulkAdd *bulk, const uint64_t *hashes, int count)
{
	const BulkAdd copy = *bulk; /* which the stores cannot alias */

	for (int i = 0; i < count; i++)
	{
		uint64 range =
			bloom_block_number(&copy.bloom, hashes[i]) / BLOOM_RANGE_BLOCKS;
		uint32 place = copy.counts[range]++;
		uint64_t *next = &copy.hashes[range * copy.capacity + place];

		/* The CPU's own prefetcher cannot follow so many ranges. */
		__builtin_prefetch((char *) next + PG_CACHE_LINE_SIZE, 1);
		*next = hashes[i];
		if (place + 1 == copy.capacity)
			flush_range(bulk, range);
	}
}

/* Sets the bits of every key that was added. */
void
bulk_add_finish(BulkAdd *bulk)
{
	for (uint64 range = 0; range < bulk->range_count; range++)
	{
		worker_xact_check_for_exit();
		flush_range(bulk, range);
	}
}

/* Frees all the memory, whether or not the keys' bits have been set. */
void
bulk_add_free(BulkAdd *bulk)
{
	MemoryContextDelete(bulk->context);
}
