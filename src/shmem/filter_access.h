/*
 * filter_access.h
 *		Adding to and asking a shared filter without taking a lock.
 */
#ifndef FILTER_ACCESS_H
#define FILTER_ACCESS_H

#include "access/xlog.h"

#include "key/encoding.h"
#include "shmem/registry.h"

static inline void
filter_refresh(Filter *filter)
{
	if (unlikely(filter->generation != registry_generation()))
		registry_read(filter->id, filter);
}

/* Were the bits that have just been read the ones that the copy describes? */
static inline bool
filter_is_unchanged(const Filter *filter)
{
	pg_read_barrier();
	return filter->generation == registry_generation();
}

static inline bool
filter_has_bits(const Filter *filter)
{
	return filter->current.words != NULL || filter->next.words != NULL;
}

/* Do the current bits hold every key of this source? */
static inline bool
filter_covers(const Filter *filter, FilterSource source)
{
	return filter->current.words != NULL &&
		   registry_same_source(filter->source, source) &&
		   (!source.from_replay || RecoveryInProgress());
}

typedef enum Verdict
{
	FILTER_NOT_USED,
	FILTER_LACKS,
	FILTER_PASSES
} Verdict;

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

extern void filter_init(Filter *filter, FilterId id);
extern bool filter_add(const Filter *filter, KeyBytes key, bool *is_new);
extern bool filter_lacks_slot(const Filter *filter);
extern void filter_request_build(const Filter *filter);

#endif /* FILTER_ACCESS_H */
