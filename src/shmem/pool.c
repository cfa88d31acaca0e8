/*
 * pool.c
 *		The shared memory that holds the filters' bits, and nothing else.
 *
 * The pool holds no allocator metadata, so a writer with an outdated handle
 * that sets a bit in reassigned memory causes a false positive at worst.  The
 * free space is whatever lies between the extents recorded in the filters'
 * slots.
 *
 * Free space is taken into use only under the allocation lock, so whoever holds
 * that lock may overwrite or discard it.  Take it before the registry's lock.
 * Only workers and the launcher take it, so it may be held for a long time.
 */
#include "postgres.h"

#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "base/settings.h"
#include "bloom/bloom.h"
#include "shmem/pool.h"

#define POOL_NAME "username_bloom pool"

LWLock *pool_allocation_lock;

static char *pool;

/* The pool's size in bytes, which is username_bloom.max_memory */
static Size
pool_shmem_size(void)
{
	return mul_size(setting_max_memory_kb, 1024);
}

/* Requests the pool's memory and lock.  Call from shmem_request_hook. */
void
pool_shmem_request(void)
{
	RequestAddinShmemSpace(pool_shmem_size());
	RequestNamedLWLockTranche(POOL_NAME, 1);
}

/*
 * Creates or attaches to the pool.  The caller holds AddinShmemInitLock.  The
 * pool is not zeroed, so that pages that no filter touches are not resident.
 */
void
pool_shmem_init(void)
{
	bool found;

	StaticAssertStmt(PG_CACHE_LINE_SIZE % BLOOM_BLOCK_BYTES == 0,
					 "shared memory must be aligned to a block");
	Assert(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));
	pool = ShmemInitStruct(POOL_NAME, pool_shmem_size(), &found);
	pool_allocation_lock = &GetNamedLWLockTranche(POOL_NAME)->lock;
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
 * Returns the count + 1 free extents around the used ones, as a palloc'd array.
 * Some may be empty.  "used" lists all allocated extents, and is sorted in
 * place.
 */
Extent *
pool_list_gaps(Extent *used, int count)
{
	Extent *gaps = palloc(sizeof(Extent) * (count + 1));
	uint64 start = 0;

	qsort(used, count, sizeof(Extent), compare_extents);
	for (int i = 0; i <= count; i++)
	{
		uint64 end = i < count ? used[i].start : pool_blocks();

		/* Extents neither overlap nor pass the end of the pool. */
		Assert(start <= end);
		gaps[i] = (Extent){start, end - start};
		if (i < count)
			start = end + used[i].blocks;
	}
	return gaps;
}

/* Returns the smallest gap of at least "wanted" blocks, or else the largest. */
Extent
pool_choose_gap(const Extent *gaps, int count, uint64 wanted)
{
	Extent best = {0, 0};

	for (int i = 0; i < count; i++)
	{
		Extent gap = gaps[i];

		if (best.blocks < wanted
				? gap.blocks > best.blocks
				: gap.blocks >= wanted && gap.blocks < best.blocks)
			best = gap;
	}
	return best;
}
