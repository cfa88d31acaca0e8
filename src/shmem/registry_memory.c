/*
 * registry_memory.c
 *		Which part of the pool each filter gets.
 */
#include "postgres.h"

#include "shmem/registry_slot.h"

#ifdef USE_ASSERT_CHECKING
static bool
extents_overlap(Extent a, Extent b)
{
	return Max(a.start, b.start) < Min(a.start + a.blocks, b.start + b.blocks);
}

/* True if the slot's reservation is inside the pool and overlaps nothing. */
static bool
reservation_is_valid(const Slot *owner)
{
	foreach_slot (slot)
	{
		if (extents_overlap(owner->reserved, slot->current) ||
			(slot != owner && extents_overlap(owner->reserved, slot->reserved)))
			return false;
	}
	return owner->reserved.start + owner->reserved.blocks <= pool_blocks();
}
#endif

/* Calls pool_find_gap(), counting the current bits of "vacating" as free. */
static Extent
find_gap(uint64 wanted, const Slot *vacating)
{
	Extent *used = palloc(sizeof(Extent) * 2 * setting_max_filters);
	int count = 0;
	Extent gap;

	Assert(LWLockHeldByMe(registry->lock));
	foreach_slot (slot)
	{
		if (slot->current.blocks > 0 && slot != vacating)
			used[count++] = slot->current;
		if (slot->reserved.blocks > 0)
			used[count++] = slot->reserved;
	}
	gap = pool_find_gap(used, count, wanted);
	pfree(used);
	return gap;
}

/* The most blocks that a new build of the filter could get */
uint64
registry_available_blocks(FilterId id)
{
	Extent gap = find_gap(PG_UINT64_MAX, slot_lock(id, LW_SHARED));

	slot_unlock();
	return gap.blocks;
}

/* Reports how many slots and blocks are in use, over all databases. */
RegistryUsage
registry_usage(void)
{
	RegistryUsage usage = {.total_blocks = pool_blocks()};

	LWLockAcquire(registry->lock, LW_SHARED);
	foreach_slot (slot)
	{
		usage.filters += !slot_is_free(slot);
		usage.used_blocks += slot->current.blocks + slot->reserved.blocks;
	}
	usage.largest_gap = find_gap(PG_UINT64_MAX, NULL).blocks;
	slot_unlock();
	return usage;
}

/*
 * Counts how often memory or a slot has been freed.  When it advances, a build
 * that ran out of memory is worth retrying.
 */
uint64
registry_releases(void)
{
	uint64 releases;

	LWLockAcquire(registry->lock, LW_SHARED);
	releases = registry->releases;
	slot_unlock();
	return releases;
}

/*
 * Reserves "wanted" blocks for a build, in addition to the current bits if
 * possible.  Otherwise it releases the current bits, and takes as many blocks
 * as it can, up to "wanted".  If fewer than "least" are free, the filter is
 * left with no memory at all, and the result's "words" is NULL.
 */
Bloom
registry_reserve(FilterId id, uint64 wanted, uint64 least)
{
	Slot *slot = slot_lock_assigned(id);
	Extent gap = find_gap(wanted, NULL);
	Bloom reserved = {0};

	Assert(slot->reserved.blocks == 0);
	if (gap.blocks < wanted && slot->current.blocks > 0)
	{
		slot_release_current(slot);
		gap = find_gap(wanted, NULL);
	}
	if (gap.blocks >= least)
	{
		slot->reserved = (Extent){gap.start, Min(wanted, gap.blocks)};

		/*
		 * Use the gap's far end, so that freeing the old bits leaves one gap.
		 */
		if (slot->current.blocks > 0 && slot->current.start < gap.start)
			slot->reserved.start += gap.blocks - slot->reserved.blocks;
		Assert(reservation_is_valid(slot));
		reserved.words = pool_address(slot->reserved.start);
		reserved.size.blocks = slot->reserved.blocks;
	}
	slot_unlock();
	return reserved;
}

/* Releases memory that a build reserved and did not put in use, if any. */
void
registry_release_reservation(FilterId id)
{
	Slot *slot = slot_lock(id, LW_EXCLUSIVE);

	if (slot != NULL && slot->reserved.blocks > 0)
	{
		Assert(slot_may_build(id));
		advance_generation();
		slot->reserved = (Extent){0, 0};
		slot->filter.next = (Bloom){0};
		registry->releases++;
	}
	slot_unlock();
}
