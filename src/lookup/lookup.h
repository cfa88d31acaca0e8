/*
 * lookup.h
 *		Is this key taken?  The filter first, and then the index.
 */
#ifndef LOOKUP_H
#define LOOKUP_H

#include "miscadmin.h"
#include "utils/inval.h"

#include "base/backend_cache.h"
#include "key/key_eval.h"
#include "lookup/target.h"

/* What a call site keeps from one row to the next; it starts out zeroed. */
typedef struct Lookup
{
	Oid relid;
	Oid recreated; /* what relid turned out to mean; see
					  resolve_recreated_relation */
	Oid role;
	uint64 cache_counter;

	Target *target;
	uint64 serial; /* of the target that "maker" was set up for */
	MemoryContext context;
	KeyEvaluator evaluator;
	bool may_use_filter;
	bool needs_planner;
} Lookup;

typedef enum Answer
{
	ANSWER_PENDING,
	ANSWER_FREE,
	ANSWER_TAKEN,
	ANSWER_NULL
} Answer;

extern bool lookup_reopen(Lookup *lookup, Oid relid, MemoryContext parent);

/*
 * To be called before each lookup.  Returns true if the index may be another
 * one than last time; then lookup->context is new too.
 */
static inline bool
lookup_open(Lookup *lookup, Oid relid, MemoryContext parent)
{
	/* In PL/pgSQL a call site outlives its statement, and its snapshot. */
	AcceptInvalidationMessages();
	if (likely(lookup->cache_counter == cache_invalidation_counter &&
			   lookup->relid == relid && lookup->role == GetUserId()))
		return false;
	return lookup_reopen(lookup, relid, parent);
}

/* These take the key from the columns that are set in lookup->maker. */
extern bool lookup_is_taken(Lookup *lookup);
extern bool lookup_might_contain(Lookup *lookup);
extern void lookup_each(Lookup *lookup, int column, const NullableDatum *values,
						int count, Answer *answers);

#endif /* LOOKUP_H */
