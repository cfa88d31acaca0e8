/*
 * verdict.h
 *		Whether a filter may be trusted for a key, now, and what it says.
 */
#ifndef VERDICT_H
#define VERDICT_H

#include "filter/partition_list.h"

/* The rows that the caller would read, were it not for the filter */
typedef struct VerdictScope
{
	CachedFilter *cached;
	PartitionList *partitions; /* NULL unless the index is partitioned */
	bool has_row_security;	   /* a policy applies to the current user */
	/*
	 * The caller answers no query: it checks the filter, or a unique key.  So
	 * it needs no predicate locks, and no row that has bypassed the trigger.
	 */
	bool is_audit;
} VerdictScope;

typedef struct VerdictBatch
{
	const VerdictScope *scope;
	FilterBatch keys;
	int places[FILTER_BATCH_SIZE]; /* of each key's verdict */
} VerdictBatch;

extern bool verdict_bits_are_complete(const VerdictScope *scope);
extern const char *verdict_session_objection(const VerdictScope *scope);
extern bool verdict_is_available(const VerdictScope *scope);
extern const char *verdict_objection(const VerdictScope *scope);

extern Verdict verdict_for_key(const VerdictScope *scope, KeyEncoder *encoder,
							   const Key *key);
extern Verdict verdict_locate(const VerdictScope *scope, KeyEncoder *encoder,
							  const Key *key, LocatorSlots *slots);

extern bool verdict_batch_begin(VerdictBatch *batch, const VerdictScope *scope);
extern bool verdict_batch_covers_partitions(const VerdictBatch *batch);
extern int verdict_batch_finish(VerdictBatch *batch, Verdict *verdicts);

/* Adds a key, whose verdict belongs at "place" in the batch's result. */
static pg_attribute_always_inline void
verdict_batch_add(VerdictBatch *batch, KeyEncoder *encoder, const Key *key,
				  int place)
{
	if (batch->scope->partitions == NULL ||
		verdict_batch_covers_partitions(batch))
		batch->places[filter_batch_add(&batch->keys,
									   encoding_of_key(encoder, key))] = place;
}

#endif /* VERDICT_H */
