/*
 * pool.c
 *		The shared memory that holds the filters' bits, and nothing else.
 *
 * The pool keeps no bookkeeping of its own, so a late writer that sets a bit
 * in memory that has changed hands causes a false positive at worst.  What is
 * free is whatever lies between the extents that the registry has handed out.
 */
#include "postgres.h"

#include "storage/shmem.h"

#include "bloom/bloom.h"
#include "shmem/pool.h"
#include "base/settings.h"

static char *pool;

Size
pool_shmem_size(void)
{
	return mul_size(setting_max_memory_kb, 1024);
}

/* Pages that no filter touches cost nothing, so the pool is not zeroed. */
void
pool_shmem_init(void)
{
	bool found;

	StaticAssertStmt(PG_CACHE_LINE_SIZE % BLOOM_BLOCK_BYTES == 0,
					 "shared memory must be aligned to a block");
	pool = ShmemInitStruct("username_bloom pool", pool_shmem_size(), &found);
}

uint64
pool_blocks(void)
{
	return pool_shmem_size() / BLOOM_BLOCK_BYTES;
}

uint64_t *
pool_address(uint64 block)
{
	return (uint64_t *) (pool + block * BLOOM_BLOCK_BYTES);
}

static int
compare_extents(const void *a, const void *b)
{
	uint64 left = ((const Extent *) a)->start;
	uint64 right = ((const Extent *) b)->start;

	return (left > right) - (left < right);
}

/* The smallest gap of at least "wanted" blocks, or else the largest one */
Extent
pool_find_gap(Extent *used, int count, uint64 wanted)
{
	Extent best = {0, 0};
	uint64 start = 0;

	qsort(used, count, sizeof(Extent), compare_extents);
	for (int i = 0; i <= count; i++)
	{
		uint64 end = i < count ? used[i].start : pool_blocks();
		Extent gap = {start, end - start};

		if (best.blocks < wanted
				? gap.blocks > best.blocks
				: gap.blocks >= wanted && gap.blocks < best.blocks)
			best = gap;
		if (i < count)
			start = end + used[i].blocks;
	}
	return best;
}
