/*
 * filter_access.c
 *		Reading and writing a shared filter's bits without taking a lock.
 *
 * The generation is a shared counter that advances before any filter's bits are
 * put in or out of use.  Readers and writers both refresh their handle (a
 * Filter), access the bits, and then check that the generation has not changed.
 *
 * If it has, a reader may have read memory that was zeroed for another filter,
 * and discards its answer.  A reader takes its snapshot before it refreshes, so
 * it also sees any invalidation that preceded a commit which it can see.
 *
 * A writer inserts its index entry before it refreshes, so any build that its
 * handle does not show is published later, and that build's scan finds the
 * entry.  If the generation has changed, an export may have started the journal
 * and copied the bits without the key, so the writer starts again.
 *
 * A locator is part of the bits, and all of this holds for it too.  It can be
 * released before its Bloom filter, and that also advances the generation.
 *
 * test/model/protocol.pml is a model of this.
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "base/pause_point.h"
#include "shmem/filter_access.h"
#include "shmem/journal.h"

#define REQUEST_INTERVAL_MS 1000
#define REQUEST_TIMERS 64

/* Sets up a handle, which the first filter_refresh fills in. */
void
filter_init(Filter *filter, FilterId id)
{
	*filter = (Filter){.id = id, .slot = NO_SLOT};
}

/*
 * Sets lacks[i] if the filter certainly lacks the batch's key i.  Returns false
 * if the bits that the keys were hashed for are no longer in use, and then the
 * answers mean nothing.
 */
bool
filter_batch_ask(FilterBatch *batch, bool *lacks)
{
	Filter *filter = &batch->filter;
	BitsId bits = filter_bits_id(filter);

	do
	{
		if (!filter_still_has(filter, bits))
			return false;
		PAUSE_POINT("batch-reads-bits");
		bloom_lacks_batch(&filter->current, batch->hashes, batch->count, lacks);
	} while (unlikely(!filter_is_unchanged(filter)));
	return true;
}

/*
 * Adds a key of this table to one build's bits.  Returns true if the key is
 * certainly new: to the table if there is a locator, which then gets fuller.
 */
static inline bool
add_hash(const Bloom *bloom, const Locator *locator, uint64 hash, Oid table,
		 Claim *claim)
{
	bool is_new = false;

	/* The locator comes first: whoever loses to a claim goes on to read it. */
	if (locator->words != NULL)
	{
		uint64 entry = locator_entry(hash, locator_slot(table));

		bloom_prefetch(bloom, hash);
		locator_prefetch(locator, entry);
		is_new = locator_add(locator, entry);
	}
	if (claim == NULL || claim->bits != bloom->seed)
		return bloom_add(bloom, hash) || is_new;
	claim->won = bloom_claim(bloom, hash);
	return claim->won || is_new;
}

/*
 * One attempt of filter_add.  Returns false if the generation has changed.
 * Sets *is_new if the key is certainly new.
 */
bool
filter_set_bits(const Filter *filter, Oid table, KeyBytes key, bool *is_new,
				Claim *claim)
{
	PAUSE_POINT("writer-sets-bits");
	if (filter->current.words != NULL)
	{
		uint64 hash = bloom_hash(&filter->current, key.data, key.length);

		*is_new |= add_hash(&filter->current, &filter->current_locator, hash,
							table, claim);

		/*
		 * Journal the hash even if no bit was new: the process that set the
		 * bits may not have journaled it yet.
		 */
		if (filter->journal_epoch != 0)
			journal_append(filter->slot, hash);
	}
	if (filter->next.words != NULL)
		*is_new |= add_hash(&filter->next, &filter->next_locator,
							bloom_hash(&filter->next, key.data, key.length),
							table, NULL) &&
				   filter->current.words == NULL;

	/* An export that starts after this check must see the bits. */
	pg_memory_barrier();
	if (likely(filter->generation == registry_generation()))
		return true;
	if (claim != NULL)
		claim->won = false;
	return false;
}

/* Samples the bits in use, for monitoring.  The filter must have some. */
BloomLoad
filter_measure(const Filter *filter)
{
	Assert(filter->current.words != NULL);
	return bloom_measure(&filter->current);
}

/* The filter's lookup counts, as far as all processes have flushed them */
LookupCounts
filter_lookup_counts(const Filter *filter)
{
	return filter->slot != NO_SLOT ? counters_read_lookups(filter->slot)
								   : (LookupCounts){0, 0, 0};
}

/*
 * Has a worker inspect the filter, at most once a second in each process.  Call
 * it when the filter is missing or out of date although the catalog allows its
 * use.  Does nothing during a build, or after one that failed or must wait: the
 * launcher retries those.
 */
void
filter_request_build(const Filter *filter)
{
	static TimestampTz last_requests[REQUEST_TIMERS];
	TimestampTz *last = &last_requests[filter->id.trigger % REQUEST_TIMERS];
	TimestampTz now;

	if (filter->next.words != NULL || filter->build_result != BUILD_RESULT_OK)
		return;
	now = GetCurrentTimestamp();
	if (now >= *last &&
		!TimestampDifferenceExceeds(*last, now, REQUEST_INTERVAL_MS))
		return;
	*last = now;
	registry_request_full_inspection(filter->id);
}
