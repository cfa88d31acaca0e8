/*
 * lookup.h
 *		Deciding whether a key is taken: by the filter, or else by the index.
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
	Oid resolved_relid; /* relid, or the relation that has taken its name */
	Oid role;
	bool in_referential_action; /* exempts the owner from row-level security */
	uint64 cache_counter;

	Target *target;
	uint64 serial; /* of the target that "evaluator" was set up for */
	MemoryContext context;
	KeyEvaluator evaluator;
	VerdictScope scope;
	PartitionList
		partitions; /* for the last key, if the index is partitioned */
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
 * Call before each lookup, while holding the cache.  Makes sure that the target
 * is locked and that the current user may read it.  Returns true if the index
 * may differ from last time; then lookup->context is new too.
 */
static inline bool
lookup_open(Lookup *lookup, Oid relid, MemoryContext parent)
{
	/* In PL/pgSQL a call site outlives its statement, and its snapshot. */
	AcceptInvalidationMessages();
	if (likely(lookup->cache_counter == cache_invalidation_counter &&
			   lookup->relid == relid && lookup->role == GetUserId() &&
			   (!lookup->target->cached.has_row_security ||
				lookup->in_referential_action == InNoForceRLSOperation())))
		return false;
	return lookup_reopen(lookup, relid, parent);
}

extern bool lookup_is_taken(Lookup *lookup);
extern bool lookup_might_contain(Lookup *lookup);
extern void lookup_each(Lookup *lookup, int column, const NullableDatum *values,
						int count, Answer *answers);

#endif /* LOOKUP_H */
