/*
 * filter_access.h
 *		Reading and writing a shared filter's bits without taking a lock.
 */
#ifndef FILTER_ACCESS_H
#define FILTER_ACCESS_H

#include "access/xlog.h"
#include "utils/snapmgr.h"

#include "base/pause_point.h"
#include "key/encoding.h"
#include "shmem/counters.h"
#include "shmem/registry.h"

/* A larger batch has more false positives to take down the index together. */
#define FILTER_BATCH_SIZE 1024

typedef enum Verdict
{
	FILTER_NOT_USED, /* the filter is not in use: ask the index */
	FILTER_LACKS,	 /* certain: the index has no such key */
	FILTER_PASSES	 /* the index may have the key */
} Verdict;

/* Keys that are hashed first, so that their cache lines are fetched together */
typedef struct FilterBatch
{
	Filter filter; /* a copy, since computing a key may refresh the caller's */
	int count;
	uint64_t hashes[FILTER_BATCH_SIZE];
} FilterBatch;

/* A filter's address and seed, possibly outdated: use only for prefetching */
typedef struct FilterHint
{
	Bloom bits;
} FilterHint;

/*
 * A writer's request to learn whether it is the first to add its key to certain
 * bits.  If it is, every other writer of that key will find it by the locator.
 */
typedef struct Claim
{
	BitsId bits;
	bool won; /* starts out false */
} Claim;

/*
 * Callback of filter_add().  Sets *key to the new row's key in the given index,
 * or returns false if that index has no entry for the row.  May set *is_new if
 * it knows that the key was not in the index before.
 */
typedef bool (*KeySupplier)(void *arg, Oid index, KeyBytes *key, bool *is_new);

extern void filter_init(Filter *filter, FilterId id);
extern bool filter_batch_ask(FilterBatch *batch, bool *lacks);
extern BloomLoad filter_measure(const Filter *filter);
extern LookupCounts filter_lookup_counts(const Filter *filter);
extern void filter_request_build(const Filter *filter);

/* For filter_add alone */
extern bool filter_set_bits(const Filter *filter, Oid table, KeyBytes key,
							bool *is_new, Claim *claim);

/* The filter that the handle was set up for */
static inline FilterId
filter_id(const Filter *filter)
{
	return filter->id;
}

/* Identifies the bits that were in use at the last refresh; there were some. */
static inline BitsId
filter_bits_id(const Filter *filter)
{
	Assert(filter->current.words != NULL);
	return filter->current.seed;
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

/*
 * True if, as of the last refresh, the bits in use have a locator.  They can
 * lose it at any time, to a filter that needs the memory.
 */
static inline bool
filter_has_locator(const Filter *filter)
{
	return filter->current_locator.words != NULL;
}

/* True if there are bits to add keys to, in use or being built. */
static inline bool
filter_takes_keys(const Filter *filter)
{
	return filter->current.words != NULL || filter->next.words != NULL;
}

/* True if, as of the last refresh, the bits are for keys with this encoding. */
static inline bool
filter_has_encoding(const Filter *filter, uint64 encoding)
{
	return filter->source.encoding == encoding;
}

/*
 * True if, as of the last refresh, the filter is in use and holds every key of
 * this index.  Bits that WAL replay maintained are out of use from a promotion
 * until a worker has checked the trigger.
 */
static inline bool
filter_covers(const Filter *filter, const FilterSource *source)
{
	return filter->current.words != NULL &&
		   registry_same_source(&filter->source, source) &&
		   (!source->from_replay || RecoveryInProgress());
}

/*
 * True if the filter has bits from before a promotion that are not in use yet.
 */
static inline bool
filter_awaits_trigger_check(const Filter *filter)
{
	return filter->current.words != NULL && filter->source.from_replay &&
		   !RecoveryInProgress();
}

/* Refreshes the handle, and returns true if these bits are still in use. */
static inline bool
filter_still_has(Filter *filter, BitsId bits)
{
	filter_refresh(filter);
	return filter->current.words != NULL && filter->current.seed == bits &&
		   (!filter->source.from_replay || RecoveryInProgress());
}

/*
 * Tests one key against bits that the caller has found fit, without a lock.  It
 * must have taken its snapshot before that, so that they have the key of every
 * row that the snapshot sees.
 *
 * On FILTER_PASSES, also fills *slots, unless that is NULL.  Of the partitions
 * that the bits hold, only one whose locator_slot() is set can have the key.
 * Without a locator, all are set.
 */
static pg_attribute_always_inline Verdict
filter_locate(Filter *filter, BitsId bits, KeyBytes key, LocatorSlots *slots)
{
	uint64 hash;
	bool lacks;

	Assert(ActiveSnapshotSet());

	/* A change to any filter advances the generation. */
	do
	{
		if (!filter_still_has(filter, bits))
			return FILTER_NOT_USED;
		PAUSE_POINT("lookup-reads-bits");
		hash = bloom_hash(&filter->current, key.data, key.length);
		lacks = bloom_lacks(&filter->current, hash);
		if (slots != NULL && !lacks)
			locator_find(&filter->current_locator, hash, slots);
	} while (unlikely(!filter_is_unchanged(filter)));
	return lacks ? FILTER_LACKS : FILTER_PASSES;
}

/* Like filter_locate(), for a caller that does not ask where the key is */
static inline Verdict
filter_ask(Filter *filter, BitsId bits, KeyBytes key)
{
	return filter_locate(filter, bits, key, NULL);
}

/* Starts a batch on a handle for which filter_covers is true. */
static inline void
filter_batch_begin(FilterBatch *batch, const Filter *filter)
{
	Assert(ActiveSnapshotSet());
	Assert(filter->current.words != NULL);
	batch->filter = *filter;
	batch->count = 0;
}

/*
 * Adds a key to the batch.  Returns its position in filter_batch_ask's result.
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
 * Adds the key of an index entry, which must already have been inserted: a
 * build that starts after this call finds the key only by scanning the index.
 * "table" is the one that has the row, and matters only to a locator.  "claim"
 * may be NULL.  Returns whether the key was counted as new.
 */
static pg_attribute_always_inline bool
filter_add(Filter *filter, Oid table, KeySupplier supply_key, void *arg,
		   Claim *claim)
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
					  !filter_set_bits(filter, table, key, &is_new, claim)));

	if (!is_new || filter->slot == NO_SLOT)
		return false;
	counters_add_name(filter->slot, filter->id.database);
	return true;
}

/* Adds to the filter's counts of lookups. */
static inline void
filter_count(const Filter *filter, int lookups, int lacking,
			 int false_positives)
{
	LookupCounts *counts;

	Assert(lacking + false_positives <= lookups);
	if (filter->slot == NO_SLOT)
		return;
	counts = counters_of_lookups(filter->slot);
	counts->lookups += lookups;
	counts->definitely_free += lacking;
	counts->false_positives += false_positives;
}

/* Returns what filter_prefetch() needs.  It may outlive the handle. */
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
