/*
 * registry_memory.c
 *		Finding each build a place in the pool.
 *
 * registry_share.c says how much a build may have.  That is one extent, with
 * the Bloom filter first, so that a locator can be given up on its own.
 */
#include "postgres.h"

#include "shmem/registry_entry.h"

#ifdef USE_ASSERT_CHECKING
static bool
extents_overlap(Extent a, Extent b)
{
	return Max(a.start, b.start) < Min(a.start + a.blocks, b.start + b.blocks);
}

/* True if the slot's reservation is inside the pool and overlaps nothing. */
static bool
reservation_is_valid(const Entry *owner)
{
	foreach_entry(entry)
	{
		if (extents_overlap(owner->reserved, entry->current) ||
			(entry != owner &&
			 extents_overlap(owner->reserved, entry->reserved)))
			return false;
	}
	return owner->reserved.start + owner->reserved.blocks <= pool_blocks();
}
#endif

/* Calls pool_list_gaps(), counting the current bits of "vacating" as free. */
static Extent *
list_gaps(const Entry *vacating, int *gap_count)
{
	Extent *used = palloc(sizeof(Extent) * 2 * setting_max_filters);
	int count = 0;
	Extent *gaps;

	Assert(LWLockHeldByMe(registry->lock));
	foreach_entry(entry)
	{
		if (entry->current.blocks > 0 && entry != vacating)
			used[count++] = entry->current;
		if (entry->reserved.blocks > 0)
			used[count++] = entry->reserved;
	}
	gaps = pool_list_gaps(used, count);
	pfree(used);
	*gap_count = count + 1;
	return gaps;
}

/* Calls pool_choose_gap(), counting the current bits of "vacating" as free. */
static Extent
find_gap(uint64 wanted, const Entry *vacating)
{
	int count;
	Extent *gaps = list_gaps(vacating, &count);
	Extent gap = pool_choose_gap(gaps, count, wanted);

	pfree(gaps);
	return gap;
}

/*
 * Returns the pool's free extents, as a palloc'd array.  They stay free while
 * the caller holds the allocation lock.
 */
Extent *
registry_list_gaps(int *count)
{
	Extent *gaps;

	Assert(LWLockHeldByMe(pool_allocation_lock));
	LWLockAcquire(registry->lock, LW_SHARED);
	gaps = list_gaps(NULL, count);
	entry_unlock();
	return gaps;
}

/* The builds that hold memory, in one database or in all for InvalidOid */
int
entry_count_builds(Oid database)
{
	int builds = 0;

	foreach_entry(entry) builds +=
		entry->reserved.blocks > 0 &&
		(!OidIsValid(database) || entry_is_of(entry, database));
	return builds;
}

/* The builds in progress, in one database or in all for InvalidOid */
int
registry_count_builds(Oid database)
{
	int builds;

	LWLockAcquire(registry->lock, LW_SHARED);
	builds = entry_count_builds(database);
	entry_unlock();
	return builds;
}

/* Sets the addresses of bits of known sizes whose extent has this start. */
static void
point_to(uint64 start, Bloom *bloom, Locator *locator)
{
	bloom->words = pool_address(start);
	if (locator->size.blocks > 0)
		locator->words = pool_address(start + bloom->size.blocks);
}

static uint64
blocks_of(FilterBits bits)
{
	return bits.bloom.size.blocks + pool_blocks_of_locator(bits.locator.size);
}

/*
 * Returns the filter that follows the pool's first gap, or NULL if there is
 * none.  Sets *start to the start of that gap.  No build may hold memory.
 */
static Entry *
filter_after_first_gap(uint64 *start)
{
	Entry *next;

	Assert(entry_count_builds(InvalidOid) == 0);
	for (*start = 0;; *start += next->current.blocks)
	{
		next = NULL;
		foreach_entry(entry)
		{
			if (entry->current.blocks > 0 && entry->current.start >= *start &&
				(next == NULL || entry->current.start < next->current.start))
				next = entry;
		}
		if (next == NULL || next->current.start > *start)
			return next;
	}
}

/*
 * Moves the filter that follows the pool's first gap to the start of that gap.
 * Returns false if there is none.  Lets go of the registry's lock in between.
 *
 * The generation advances first.  So a writer either set its bits before the
 * copy, or sets them again once it has got the lock and the new address.  A
 * reader likewise discards what it read meanwhile.
 */
static bool
close_first_gap(void)
{
	uint64 start;
	Entry *next = filter_after_first_gap(&start);
	uint64 blocks;

	Assert(LWLockHeldByMe(pool_allocation_lock));
	if (next == NULL)
		return false;

	/* Make the gap resident first, so that lookups do not wait for that. */
	blocks = Min(next->current.blocks, next->current.start - start);
	entry_unlock();
	memset(pool_address(start), 0, blocks * BLOOM_BLOCK_BYTES);
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	next = filter_after_first_gap(&start);
	if (next == NULL)
		return true;

	advance_generation();
	memmove(pool_address(start), pool_address(next->current.start),
			next->current.blocks * BLOOM_BLOCK_BYTES);
	next->current.start = start;
	point_to(start, &next->filter.current, &next->filter.current_locator);

	/* An export that goes on with the old address must give up. */
	next->filter.journal_epoch = 0;
	return true;
}

/*
 * Makes a gap for a build whose Bloom filter wants this many blocks, and sets
 * the sizes that it may have.  Returns false if it must wait for another build
 * to end.  Releases the filter's own bits if there is no gap beside them.  Lets
 * go of the lock after each filter that it moves, so that lookups and writers
 * wait for one move at most.
 */
static bool
make_room(Entry **builder, uint64 wanted, FilterBits *sizes)
{
	FilterId id = (*builder)->filter.id;

	for (;;)
	{
		Entry *entry = *builder;

		if (!entry_claim_share(entry, wanted, sizes))
			return false;
		if (find_gap(blocks_of(*sizes), entry).blocks >= blocks_of(*sizes))
			return true;
		if (entry_count_builds(InvalidOid) > 0)
			return false;

		entry_release_current(entry);
		if (!close_first_gap())
			return false;
		entry_unlock();
		*builder = entry_lock_existing(id);
	}
}

/*
 * Reserves memory for bits of these sizes, and returns them with their
 * addresses.  There is a gap for them, at least without the current bits.
 */
static FilterBits
reserve(Entry *entry, FilterBits bits)
{
	uint64 blocks = blocks_of(bits);
	Extent gap;

	Assert(LWLockHeldByMe(pool_allocation_lock));
	Assert(entry->reserved.blocks == 0);
	if (find_gap(blocks, NULL).blocks < blocks)
		entry_release_locator(entry);
	if (find_gap(blocks, NULL).blocks < blocks)
		entry_release_current(entry);
	gap = find_gap(blocks, NULL);
	entry->reserved = (Extent){gap.start, blocks};
	entry->reserved_locator = bits.locator.size;

	/* Use the far end, so that freeing the old bits leaves one gap. */
	if (entry->current.blocks > 0 && entry->current.start < gap.start)
		entry->reserved.start += gap.blocks - blocks;
	Assert(reservation_is_valid(entry));
	entry->progress = 0;
	point_to(entry->reserved.start, &bits.bloom, &bits.locator);
	return bits;
}

/*
 * Reserves the filter's share for a build, in addition to the current bits if
 * possible: up to "wanted" blocks for the Bloom filter, and what locator it may
 * have.  The result is all zeroes if that cannot be had now.
 */
FilterBits
registry_reserve(FilterId id, uint64 wanted)
{
	FilterBits reserved = {0};
	FilterBits sizes;
	Entry *entry;

	LWLockAcquire(pool_allocation_lock, LW_EXCLUSIVE);
	entry = entry_lock_existing(id);
	if (make_room(&entry, wanted, &sizes))
		reserved = reserve(entry, sizes);
	entry_unlock();
	LWLockRelease(pool_allocation_lock);
	return reserved;
}

/*
 * The same for the postmaster, which loads saved filters.  It gets exactly
 * these sizes or nothing, and takes nothing from other filters.
 */
FilterBits
registry_reserve_saved(FilterId id, FilterBits sizes)
{
	FilterBits reserved = {0};
	Entry *entry;

	Assert(!IsUnderPostmaster);
	LWLockAcquire(pool_allocation_lock, LW_EXCLUSIVE);
	entry = entry_lock_existing(id);
	if (find_gap(blocks_of(sizes), entry).blocks >= blocks_of(sizes))
		reserved = reserve(entry, sizes);
	entry_unlock();
	LWLockRelease(pool_allocation_lock);
	return reserved;
}

/* Releases memory that a build reserved and did not put in use, if any. */
void
registry_release_reservation(FilterId id)
{
	Entry *entry = entry_lock(id, LW_EXCLUSIVE);

	if (entry != NULL && entry->reserved.blocks > 0)
	{
		Assert(entry_may_build(id));
		advance_generation();
		entry->reserved = (Extent){0, 0};
		entry->reserved_locator = (LocatorSize){0, 0};
		entry->filter.next = (Bloom){0};
		entry->filter.next_locator = (Locator){0};
	}
	entry_unlock();
}

/* Reports how many slots and blocks are in use, over all databases. */
RegistryUsage
registry_usage(void)
{
	RegistryUsage usage = {.total_blocks = pool_blocks()};

	LWLockAcquire(registry->lock, LW_SHARED);
	foreach_entry(entry)
	{
		usage.filters += entry->filter.slot != NO_SLOT;
		usage.used_blocks += entry->current.blocks + entry->reserved.blocks;
	}
	usage.largest_gap = find_gap(PG_UINT64_MAX, NULL).blocks;
	entry_unlock();
	return usage;
}
