/*
 * registry_build.c
 *		The changes that a build makes to its filter's slot.
 *
 * A slot's "current" bits are always complete: invalidating a filter releases
 * them.  Its "next" bits go through three steps.  They are reserved, and the
 * worker zeroes them; published, and writers add keys to them while the worker
 * scans the index; and made current, unless the filter was invalidated in
 * between.  Only the worker releases its reservation, because it may still be
 * zeroing it.
 */
#include "postgres.h"

#include "shmem/counters.h"
#include "shmem/registry_slot.h"

/*
 * Makes a writer request a worker run, once, when the filter reaches this many
 * keys.  Call registry_describe() afterwards: it may have that many already.
 */
void
registry_set_growth_threshold(FilterId id, int64 names)
{
	Slot *slot = slot_lock_assigned(id);

	counters_set_growth_threshold(slot->filter.slot,
								  names - slot->names_offset);
	slot_unlock();
}

/* The filter's invalidation counter.  A build is cancelled if it changes. */
uint64
registry_invalidations(FilterId id)
{
	uint64 invalidations = slot_lock_assigned(id)->invalidations;

	slot_unlock();
	return invalidations;
}

/*
 * Says which index the filter is for, and releases bits that came from another.
 * Returns the number of rebuilds that have been requested so far.
 */
int64
registry_set_source(FilterId id, FilterSource source)
{
	Slot *slot = slot_lock_assigned(id);
	int64 requests = slot->requests;

	if (!registry_same_source(slot->filter.source, source))
	{
		slot_release_current(slot);
		slot->filter.source = source;
	}
	slot_unlock();
	return requests;
}

/*
 * Records the outcome of a worker run.  "failure" is its error message, or "".
 */
void
registry_set_build_result(FilterId id, BuildResult build_result,
						  const char *failure)
{
	Slot *slot = slot_lock_assigned(id);

	if (slot->filter.build_result != build_result)
		advance_generation();
	slot->filter.build_result = build_result;
	strlcpy(slot->failure, failure, FAILURE_MESSAGE_SIZE);
	slot_unlock();
}

/* Advances the generation, so that WAL replay copies its map again. */
void
registry_outdate_handles(void)
{
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	advance_generation();
	slot_unlock();
}

/* Makes writers add keys to the reserved bits, which must be zeroed by now. */
void
registry_publish(FilterId id, Bloom next)
{
	Slot *slot = slot_lock_assigned(id);

	Assert(next.words == pool_address(slot->reserved.start));
	Assert(next.size.blocks == slot->reserved.blocks);
	advance_generation();
	slot->filter.next = next;
	slot->progress = 0;
	slot->filter.build_result = BUILD_RESULT_OK;
	slot->builds++;
	slot_unlock();
}

/*
 * Records a build's progress.  Returns false if the build is cancelled, that
 * is, if the invalidation counter is no longer "invalidations".
 */
bool
registry_set_progress(FilterId id, uint64 invalidations, double progress)
{
	Slot *slot = slot_lock_assigned(id);
	bool still_valid = slot->invalidations == invalidations;

	slot->progress = progress;
	slot_unlock();
	return still_valid;
}

/* Puts the reserved bits in use, and releases the previous ones. */
static void
make_current(Slot *slot, Bloom bits, const BuildRecord *record)
{
	Assert(bits.words == pool_address(slot->reserved.start));
	Assert(bits.size.blocks == slot->reserved.blocks);
	slot_release_current(slot);
	slot->current = slot->reserved;
	slot->reserved = (Extent){0, 0};
	slot->filter.current = bits;
	slot->filter.next = (Bloom){0};
	slot->record = *record;
}

/*
 * Puts the next bits in the place of the current ones.  Returns false instead
 * if the invalidation counter is no longer "invalidations".  "counted" is what
 * the slot's counter of names read before the scan.
 */
bool
registry_swap(FilterId id, uint64 invalidations, int64 requests,
			  const BuildRecord *record, int64 counted)
{
	Slot *slot = slot_lock_assigned(id);
	bool still_valid = slot->invalidations == invalidations;

	if (still_valid)
	{
		make_current(slot, slot->filter.next, record);
		slot->names_offset = record->names - counted;
		slot->requests_served = requests;
	}
	slot_unlock();
	return still_valid;
}

/* Puts in use the saved bits that were read into the filter's reservation. */
void
registry_restore(FilterId id, Bloom bits, const BuildRecord *record,
				 int64 names)
{
	Slot *slot = slot_lock_assigned(id);

	Assert(!IsUnderPostmaster);
	make_current(slot, bits, record);
	slot->names_offset = names - counters_read_names(slot->filter.slot);
	slot_unlock();
}
