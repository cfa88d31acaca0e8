/*
 * local_bits.c
 *		A worker's own copy of the bits that it is building.
 *
 * Writers add keys to the shared bits during a build, so each bit that is set
 * there takes an atomic operation.  A copy in the worker's own memory takes
 * none, and merging it takes one for each word.
 */
#include "postgres.h"

#include <sys/mman.h>

#include "miscadmin.h"

#include "build/local_bits.h"
#include "build/worker_xact.h"

/* The usual size of a transparent huge page */
#define HUGE_PAGE_BYTES ((size_t) 2 << 20)

/* 16 MB */
#define BLOCKS_AT_ONCE (UINT64CONST(1) << 18)

/*
 * Makes an empty filter like "shared", for about this many names, in the
 * current memory context.  Makes none if it does not fit in
 * maintenance_work_mem, or if the names would set so few bits that merging
 * costs more than it saves.
 */
LocalBits
local_bits_create(Bloom shared, int64 names)
{
	uint64 bytes = bloom_bytes(shared.size);
	LocalBits local = {.bloom = shared};
	char *start;

	local.bloom.words = NULL;
	if (bytes > (uint64) maintenance_work_mem * 1024 ||
		(uint64) names * shared.size.hashes < bytes / sizeof(uint64))
		return local;
	local.allocation = palloc_extended(bytes + HUGE_PAGE_BYTES,
									   MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);
	if (local.allocation == NULL)
		return local;
	start = (char *) TYPEALIGN(HUGE_PAGE_BYTES, local.allocation);

#ifdef MADV_HUGEPAGE
	/* On small pages nearly every key would miss the TLB.  It is only advice.
	 */
	(void) madvise(start, bytes, MADV_HUGEPAGE);
#endif
	for (uint64 block = 0; block < shared.size.blocks; block += BLOCKS_AT_ONCE)
	{
		worker_xact_check_for_exit();
		memset(start + block * BLOOM_BLOCK_BYTES, 0,
			   Min(BLOCKS_AT_ONCE, shared.size.blocks - block) *
				   BLOOM_BLOCK_BYTES);
	}
	local.bloom.words = (uint64_t *) start;
	return local;
}

/* Sets every bit of the copy, if there is one, in "shared". */
void
local_bits_merge(const LocalBits *local, Bloom shared)
{
	if (local->bloom.words == NULL)
		return;
	Assert(local->bloom.seed == shared.seed);
	Assert(local->bloom.size.blocks == shared.size.blocks);

	for (uint64 block = 0; block < shared.size.blocks; block += BLOCKS_AT_ONCE)
	{
		worker_xact_check_for_exit();
		bloom_merge(&shared, &local->bloom, block,
					Min(BLOCKS_AT_ONCE, shared.size.blocks - block));
	}
}

/* Frees the copy, if there is one. */
void
local_bits_free(LocalBits *local)
{
	if (local->allocation != NULL)
		pfree(local->allocation);
	*local = (LocalBits){.allocation = NULL};
}
