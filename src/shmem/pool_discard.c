/*
 * pool_discard.c
 *		Returning the pool's free pages to the operating system.
 *
 * A discarded page stays mapped, and comes back zeroed when it is next touched.
 * To a reader or writer with an outdated handle, that is the same as memory
 * that has been zeroed for another filter: the generation advanced before the
 * memory became free, so it starts again.  A page that it brings back is
 * discarded the next time.
 *
 * The allocation lock keeps free pages from going to a filter meanwhile.  The
 * registry's lock is not held, so no lookup or writer waits.
 *
 * This needs Linux, where it works for both kinds of shared_memory_type.
 */
#include "postgres.h"

#include <sys/mman.h>
#include <unistd.h>

#include "storage/fd.h"

#include "base/pause_point.h"
#include "shmem/pool.h"
#include "shmem/pool_discard.h"
#include "shmem/registry_internal.h"

#if defined(__linux__) && defined(MADV_REMOVE)

/*
 * True if the pool is not in huge pages.  Another process could take a huge
 * page that we discarded, and touching its address would then raise SIGBUS.
 *
 * Before PostgreSQL 17 the server does not tell what came of huge_pages = try.
 * But Linux refuses MADV_DONTNEED at an address inside a huge page, and on
 * other shared memory that advice only unmaps the page from this process.
 */
static bool
has_ordinary_pages(void)
{
	uintptr_t page = sysconf(_SC_PAGESIZE);
	char *odd_page = (char *) TYPEALIGN(2 * page, pool_address(0)) + page;

	return pool_blocks() * BLOOM_BLOCK_BYTES >= 4 * page &&
		   madvise(odd_page, page, MADV_DONTNEED) == 0;
}

/*
 * Discards the pages that lie wholly within a gap; those at its ends also hold
 * a neighbour's data.  Returns false, and logs why, if the kernel refuses.
 */
static bool
discard_gap(Extent gap)
{
	uintptr_t page = sysconf(_SC_PAGESIZE);
	char *start = (char *) pool_address(0) + gap.start * BLOOM_BLOCK_BYTES;
	char *first = (char *) TYPEALIGN(page, start);
	char *end =
		(char *) TYPEALIGN_DOWN(page, start + gap.blocks * BLOOM_BLOCK_BYTES);

	if (first >= end || madvise(first, end - first, MADV_REMOVE) == 0)
		return true;
	ereport(
		LOG,
		errmsg(
			"username_bloom could not return free memory to the operating system: %m"),
		errdetail("The memory stays available to other filters."));
	return false;
}

/*
 * Discards the free pages, if any may have been freed since the last call.  For
 * the launcher, which must hold no lock.
 */
void
pool_discard_free_pages(void)
{
	static uint64 last_generation;
	static bool can_discard;
	uint64 generation = registry_generation();
	Extent *gaps;
	int count;

	if (last_generation == 0)
		can_discard = pool_blocks() > 0 && has_ordinary_pages();
	if (generation == last_generation)
		return;
	last_generation = generation;
	if (!can_discard)
		return;

	LWLockAcquire(pool_allocation_lock, LW_EXCLUSIVE);
	gaps = registry_list_gaps(&count);
	PAUSE_POINT("launcher-discards-pages");
	for (int i = 0; i < count && can_discard; i++)
		can_discard = discard_gap(gaps[i]);
	LWLockRelease(pool_allocation_lock);
	pfree(gaps);
}

#else

/* Other systems keep the pages. */
void
pool_discard_free_pages(void)
{
}

#endif
