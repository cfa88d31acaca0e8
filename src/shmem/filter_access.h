/*
 * filter_access.h
 *		Reading and writing a shared filter's bits without taking a lock.
 */
#ifndef FILTER_ACCESS_H
#define FILTER_ACCESS_H

#include "access/xlog.h"

#include "key/encoding.h"
#include "shmem/counters.h"
#include "shmem/registry.h"

#define FILTER_BATCH_SIZE 512

typedef enum Verdict
{
	FILTER_NOT_USED,
	FILTER_LACKS, /* certain: the index has no such key */
	FILTER_PASSES
} Verdict;

/* Keys that are hashed first, so that their cache lines are fetched together */
typedef struct FilterBatch
{
	Filter filter; /* a copy, since computing a key may refresh the caller's */
	int count;
	uint64_t hashes[FILTER_BATCH_SIZE];
} FilterBatch;

/* Where a filter's bits once were: good for prefetching and nothing else */
typedef struct FilterHint
{
	Bloom bits;
} FilterHint;

/*
 * Supplies a new entry's key as the given index has it, or returns false if
 * that index has no such entry.  May set *is_new if the key is a new one.
 */
typedef bool (*KeySupplier)(void *arg, Oid index, KeyBytes *key, bool *is_new);

extern void filter_init(Filter *filter, FilterId id);
extern bool filter_batch_ask(const FilterBatch *batch, bool *lacks);
extern BloomLoad filter_measure(const Filter *filter);
extern LookupCounts filter_lookup_counts(const Filter *filter);
extern bool filter_lacks_slot(const Filter *filter);
extern void filter_request_build(const Filter *filter);

/* For filter_add alone */
extern bool filter_set_bits(const Filter *filter, KeyBytes key, bool *is_new);

/* The filter that the handle was set up for */
static inline FilterId
filter_id(const Filter *filter)
{
	return filter->id;
}

/* Brings the handle up to date, if the generation has changed. */
static inline void
filter_refresh(Filter *filter)
{
	if (unlikely(filter->generation != registry_generation()))
		registry_read(filter->id, filter);
}

/* True if the bits that were just read still belong to the handle's filter. */
static inline bool
filter_is_unchanged(const Filter *filter)
{
	pg_read_barrier();
	return filter->generation == registry_generation();
}

/* True if there are bits to add keys to, in use or being built. */
static inline bool
filter_takes_keys(const Filter *filter)
{
	return filter->current.words != NULL || filter->next.words != NULL;
}

/* True if, as of the last refresh, the bits hold every key of this source. */
static inline bool
filter_covers(const Filter *filter, FilterSource source)
{
	return filter->current.words != NULL &&
		   registry_same_source(filter->source, source) &&
		   (!source.from_replay || RecoveryInProgress());
}

/* Asks for one key.  The caller has already taken its snapshot. */
static inline Verdict
filter_ask(Filter *filter, FilterSource source, KeyBytes key)
{
	bool lacks;

	do
	{
		filter_refresh(filter);
		if (!filter_covers(filter, source))
			return FILTER_NOT_USED;
		lacks = bloom_lacks(&filter->current,
							bloom_hash(&filter->current, key.data, key.length));
	} while (unlikely(!filter_is_unchanged(filter)));
	return lacks ? FILTER_LACKS : FILTER_PASSES;
}

/* Starts a batch on a handle for which filter_covers is true. */
static inline void
filter_batch_begin(FilterBatch *batch, const Filter *filter)
{
	Assert(filter->current.words != NULL);
	batch->filter = *filter;
	batch->count = 0;
}

/* Adds a key to the batch, and returns its place in filter_batch_ask's answers.
 */
static inline int
filter_batch_add(FilterBatch *batch, KeyBytes key)
{
	Assert(batch->count < FILTER_BATCH_SIZE);
	batch->hashes[batch->count] =
		bloom_hash(&batch->filter.current, key.data, key.length);
	return batch->count++;
}

/*
 * Adds the key of an index entry that has already been inserted.  Returns
 * whether the key was counted as a new name.
 */
static pg_attribute_always_inline bool
filter_add(Filter *filter, KeySupplier supply_key, void *arg)
{
	bool is_new = false;
	KeyBytes key;
	Oid index;

	/* The supplier may run a function that refreshes this handle. */
	do
	{
		filter_refresh(filter);
		index = filter->source.index;
		if (!filter_takes_keys(filter) ||
			!supply_key(arg, index, &key, &is_new))
			return false;
	} while (unlikely(filter->source.index != index ||
					  !filter_set_bits(filter, key, &is_new)));

	if (!is_new || filter->slot == NO_SLOT)
		return false;
	counters_add_name(filter->slot, filter->id.database);
	return true;
}

/* Counts lookups that had the same verdict and the same final answer. */
static inline void
filter_count_lookups(const Filter *filter, int count, Verdict verdict,
					 bool taken)
{
	LookupCounts *counts;

	if (filter->slot == NO_SLOT)
		return;
	counts = counters_of_lookups(filter->slot);
	counts->lookups += count;
	counts->definitely_free += verdict == FILTER_LACKS ? count : 0;
	counts->false_positives += verdict == FILTER_PASSES && !taken ? count : 0;
}

/* A hint that may be kept longer than the handle */
static inline FilterHint
filter_hint(const Filter *filter)
{
	return (FilterHint){filter->current};
}

/* False for a zeroed hint, and for that of a filter without bits */
static inline bool
filter_hint_is_set(const FilterHint *hint)
{
	return hint->bits.words != NULL;
}

/* Starts fetching the key's cache line.  An outdated hint does no harm. */
static inline void
filter_prefetch(const FilterHint *hint, KeyBytes key)
{
	Assert(filter_hint_is_set(hint));
	bloom_prefetch(&hint->bits, bloom_hash(&hint->bits, key.data, key.length));
}

#endif /* FILTER_ACCESS_H */
