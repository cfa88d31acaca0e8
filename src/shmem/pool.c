/*
 * pool.c
 *		The shared memory that holds the filters' bits, and nothing else.
 *
 * The pool holds no allocator metadata, so a writer with an outdated handle
 * that sets a bit in reassigned memory causes a false positive at worst.  The
 * free space is whatever lies between the extents recorded in the filters'
 * slots.
 */
#include "postgres.h"

#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "bloom/bloom.h"
#include "shmem/pool.h"
#include "base/settings.h"

static char *pool;

/* The pool's size in bytes, which is username_bloom.max_memory */
Size
pool_shmem_size(void)
{
	return mul_size(setting_max_memory_kb, 1024);
}

/*
 * Creates or attaches to the pool.  The caller holds AddinShmemInitLock.  The
 * pool is not zeroed, so that pages that no filter touches cost no memory.
 */
void
pool_shmem_init(void)
{
	bool found;

	StaticAssertStmt(PG_CACHE_LINE_SIZE % BLOOM_BLOCK_BYTES == 0,
					 "shared memory must be aligned to a block");
	Assert(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));
	pool = ShmemInitStruct("username_bloom pool", pool_shmem_size(), &found);
}

/* The pool's size in blocks */
uint64
pool_blocks(void)
{
	return pool_shmem_size() / BLOOM_BLOCK_BYTES;
}

/* The address of a block in shared memory */
uint64_t *
pool_address(uint64 block)
{
	Assert(block < pool_blocks());
	return (uint64_t *) (pool + block * BLOOM_BLOCK_BYTES);
}

static int
compare_extents(const void *a, const void *b)
{
	uint64 left = ((const Extent *) a)->start;
	uint64 right = ((const Extent *) b)->start;

	return (left > right) - (left < right);
}

/*
 * Returns the smallest free extent of at least "wanted" blocks, or else the
 * largest one.  "used" lists all allocated extents, and is sorted in place.
 */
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

		/* Extents neither overlap nor pass the end of the pool. */
		Assert(start <= end);
		if (best.blocks < wanted
				? gap.blocks > best.blocks
				: gap.blocks >= wanted && gap.blocks < best.blocks)
			best = gap;
		if (i < count)
			start = end + used[i].blocks;
	}
	return best;
}
