/*
 * registry_build.c
 *		The changes that a build makes to its filter's entry.
 *
 * An entry's "current" bits are always complete: invalidating a filter releases
 * them.  Its "next" bits go through three steps.  They are reserved, and the
 * worker zeroes them; published, and writers add keys to them while the worker
 * scans the index; and made current, unless the filter was invalidated in
 * between.  Only the worker releases its reservation, because it may still be
 * zeroing it.
 */
#include "postgres.h"

#include "shmem/counters.h"
#include "shmem/registry_entry.h"

/*
 * Makes a writer request a worker run, once, when the filter reaches this many
 * keys.  Call registry_describe() afterwards: it may have that many already.
 */
void
registry_set_growth_threshold(FilterId id, int64 names)
{
	Entry *entry = entry_lock_existing(id);

	if (entry->current.blocks > 0)
		counters_set_growth_threshold(entry->filter.slot,
									  names - entry->names_offset);
	entry_unlock();
}

/* Adds to the count of names in the filter's current bits. */
void
registry_correct_count(FilterId id, int64 difference)
{
	entry_lock_existing(id)->names_offset += difference;
	entry_unlock();
}

/* The filter's invalidation counter.  A build is cancelled if it changes. */
uint64
registry_invalidations(FilterId id)
{
	uint64 invalidations = entry_lock_existing(id)->invalidations;

	entry_unlock();
	return invalidations;
}

/*
 * Records that the trigger now keeps the bits that WAL replay kept, if those
 * are for this index.  Returns false if there are no such bits.
 */
bool
registry_switch_to_trigger(FilterId id, FilterSource source)
{
	Entry *entry = entry_lock_existing(id);
	FilterSource replayed = source;
	bool switched;

	Assert(!source.from_replay);
	Assert(entry->filter.next.words == NULL);
	replayed.from_replay = true;
	switched = entry->filter.current.words != NULL &&
			   registry_same_source(&entry->filter.source, &replayed);
	if (switched)
	{
		advance_generation();
		entry->filter.source = source;
	}
	entry_unlock();
	return switched;
}

/*
 * Says which index the filter is for, and releases bits that came from another.
 * Returns the number of rebuilds that have been requested so far.
 */
int64
registry_set_source(FilterId id, FilterSource source)
{
	Entry *entry = entry_lock_existing(id);
	int64 requests = entry->requests;

	if (!registry_same_source(&entry->filter.source, &source))
	{
		entry_release_current(entry);
		entry->filter.source = source;
	}
	entry_unlock();
	return requests;
}

/* Advances the generation, so that WAL replay copies its map again. */
void
registry_outdate_handles(void)
{
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	advance_generation();
	entry_unlock();
}

#ifdef USE_ASSERT_CHECKING
static bool
fill_reservation(const Entry *entry, FilterBits bits)
{
	return bits.bloom.words == pool_address(entry->reserved.start) &&
		   bits.bloom.size.blocks + pool_blocks_of_locator(bits.locator.size) ==
			   entry->reserved.blocks;
}
#endif

/* Makes writers add keys to the reserved bits, which must be zeroed by now. */
void
registry_publish(FilterId id, FilterBits next)
{
	Entry *entry = entry_lock_existing(id);

	Assert(fill_reservation(entry, next));
	Assert(next.locator.words == NULL || !entry->filter.source.from_replay);
	advance_generation();
	entry->filter.next = next.bloom;
	entry->filter.next_locator = next.locator;
	entry->filter.build_result = BUILD_RESULT_OK;
	entry->builds++;
	entry_unlock();
}

/*
 * Records a build's progress.  Returns false if the build is cancelled, that
 * is, if the invalidation counter is no longer "invalidations".
 */
bool
registry_set_progress(FilterId id, uint64 invalidations, double progress)
{
	Entry *entry = entry_lock_existing(id);
	bool still_valid = entry->invalidations == invalidations;

	entry->progress = progress;
	entry_unlock();
	return still_valid;
}

/* Puts the reserved bits in use, and releases the previous ones. */
static void
make_current(Entry *entry, FilterBits bits, const BuildRecord *record)
{
	Assert(fill_reservation(entry, bits));
	entry_release_current(entry);
	entry->current = entry->reserved;
	entry->reserved = (Extent){0, 0};
	entry->reserved_locator = (LocatorSize){0, 0};
	entry->filter.current = bits.bloom;
	entry->filter.current_locator = bits.locator;
	entry->filter.next = (Bloom){0};
	entry->filter.next_locator = (Locator){0};
	entry->record = *record;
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
	Entry *entry = entry_lock_existing(id);
	bool still_valid = entry->invalidations == invalidations;

	if (still_valid)
	{
		make_current(
			entry, (FilterBits){entry->filter.next, entry->filter.next_locator},
			record);
		entry->names_offset = record->names - counted;
		entry->requests_served = requests;
	}
	entry_unlock();
	return still_valid;
}

/* Puts in use the saved bits that were read into the filter's reservation. */
void
registry_restore(FilterId id, FilterBits bits, const BuildRecord *record,
				 int64 names)
{
	Entry *entry = entry_lock_existing(id);

	Assert(!IsUnderPostmaster);
	make_current(entry, bits, record);
	entry->names_offset = names - counters_read_names(entry->filter.slot);

	/* This stands until a worker has inspected the filter. */
	entry->demand = (FilterDemand){
		.blocks_per_name =
			(double) bits.bloom.size.blocks / (double) Max(record->capacity, 1),
		.wanted_blocks = bits.bloom.size.blocks,
		.capacity = record->capacity,
	};
	entry_unlock();
}
