/*
 * filter_access.c
 *		Adding to and asking a shared filter without taking a lock.
 *
 * Both sides refresh their copy of the slot, touch the bits, and then check
 * that the registry's generation has not moved.
 *
 * A reader that is overtaken may have read memory that was zeroed for another
 * filter, and discards its answer.  It takes its snapshot before it refreshes,
 * so it also sees any distrust that preceded a commit which it can see.
 *
 * A writer that is overtaken may have missed the next bits, and starts again.
 * One that is not overtaken had inserted its index entry before any later
 * build was published, so that build's scan finds the entry.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "shmem/filter_access.h"
#include "shmem/journal.h"
#include "base/settings.h"
#include "shmem/worker_queue.h"

#define ASK_INTERVAL_MS 1000

/*
 * Adds a key whose index entry exists already.  Returns false if the caller
 * must refresh and try again.  Sets *is_new if the key is certainly new.
 */
bool
filter_add(const Filter *filter, KeyBytes key, bool *is_new)
{
	if (filter->current.words != NULL)
	{
		uint64 hash = bloom_hash(&filter->current, key.data, key.length);

		*is_new |= bloom_add(&filter->current, hash);

		/* Even if no bit was new: their setter may not have journaled yet. */
		if (filter->journal_epoch != 0)
			journal_append(filter->slot, hash);
	}
	if (filter->next.words != NULL)
		*is_new |= bloom_add(&filter->next,
							 bloom_hash(&filter->next, key.data, key.length)) &&
				   filter->current.words == NULL;

	/* An export that starts after this check must see the bits. */
	pg_memory_barrier();
	return filter->generation == registry_generation();
}

/* Is it without a slot, with none to be had? */
bool
filter_lacks_slot(const Filter *filter)
{
	return filter->slot == NO_SLOT &&
		   registry_usage().filters == setting_max_filters;
}

/*
 * For one who finds the filter missing or out of date although the catalog is
 * in order.  A visit that met trouble is repeated without being asked.
 */
void
filter_request_build(const Filter *filter)
{
	static TimestampTz last_asked;
	TimestampTz now;

	if (filter->next.words != NULL || filter->build_result != BUILD_RESULT_OK)
		return;
	now = GetCurrentTimestamp();
	if (now >= last_asked &&
		!TimestampDifferenceExceeds(last_asked, now, ASK_INTERVAL_MS))
		return;
	last_asked = now;
	if (!filter_lacks_slot(filter))
		worker_queue_request(filter->id.database);
}

/* Sets up a handle, which the first filter_refresh fills in. */
void
filter_init(Filter *filter, FilterId id)
{
	*filter = (Filter){.id = id, .slot = NO_SLOT};
}
