/*
 * verify.c
 *		Checking a filter against its table.
 *
 * This reads the table and not the index, so it shares no scan with a build,
 * and it also finds rows that are missing from a damaged index.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/backend_cache.h"
#include "base/run_as_owner.h"
#include "key/key_eval.h"
#include "lookup/target.h"
#include "shmem/filter_access.h"

PG_FUNCTION_INFO_V1(username_bloom_verify);

/*
 * Counts the visible rows of one table or partition whose key the filter lacks.
 * Bits other than "bits" may not hold a partition yet, and do not count.
 */
static int64
count_missing(Target *target, BitsId bits, KeyEvaluator *evaluator, Oid relid)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "username_bloom verify", ALLOCSET_DEFAULT_SIZES);
	Relation table = table_open(relid, AccessShareLock);
	TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, NULL);
	const AttrNumber *numbers = key_number_columns(target->def, relid);
	int64 missing = 0;
	HeapTuple row;

	Assert(ActiveSnapshotSet());

	while (HeapTupleIsValid(row = heap_getnext(scan, ForwardScanDirection)))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Key key;

		CHECK_FOR_INTERRUPTS();
		key_set_row(evaluator, numbers, row, RelationGetDescr(table));
		if (key_is_indexed(evaluator))
		{
			key_compute(evaluator, &key);
			missing += filter_ask(&target->cached.filter,
								  &target->cached.eligibility->source,
								  encoding_of_key(&evaluator->encoder, &key)) ==
						   FILTER_LACKS &&
					   (!target_is_partitioned(target) ||
						filter_bits_id(&target->cached.filter) == bits);
		}
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	table_endscan(scan);
	table_close(table, NoLock);
	MemoryContextDelete(scratch);
	return missing;
}

/*
 * Sets *leaves to the target's physical indexes.  Returns false if the filter
 * is not in use for all of them.
 */
static bool
find_leaves(Target *target, List **leaves)
{
	PartitionList partitions;

	if (!target_filter_is_built(target, &partitions) ||
		cached_filter_index_is_too_new(&target->cached))
		return false;

	*leaves = list_copy(target->cached.eligibility->tree->leaves);
	for (int i = 0; i < partitions.count; i++)
	{
		if (partitions.members[i]->partitioned)
			continue;
		if (leaf_index_is_too_new(partitions.members[i]->leaf))
			return false;
		*leaves = lappend(*leaves, partitions.members[i]->leaf);
	}
	return true;
}

/*
 * username_bloom.verify(): returns the number of rows whose key the filter
 * lacks, which should be 0. Locks the table as a SELECT does.
 */
Datum
username_bloom_verify(PG_FUNCTION_ARGS)
{
	int hold = cache_hold();
	Target *target =
		target_open(target_argument(PG_GETARG_OID(0)), TARGET_TO_MANAGE);
	int64 missing = 0;
	List *leaves;

	resolve_require_filter(&target->resolved);
	target_refuse_row_security(target, "verify");
	if (find_leaves(target, &leaves))
	{
		/* The caller may be a superuser, so the owner runs the expressions. */
		SavedUser saved_user = run_as_owner_begin(target->def->table);
		BitsId bits = filter_bits_id(&target->cached.filter);
		KeyEvaluator evaluator;
		ListCell *cell;

		key_init(&evaluator, target->def, CurrentMemoryContext);
		foreach (cell, leaves)
			missing += count_missing(target, bits, &evaluator,
									 ((LeafIndex *) lfirst(cell))->table);
		run_as_owner_end(saved_user);
	}
	else
		ereport(
			NOTICE,
			errmsg(
				"the filter of index \"%s\" is not in use; nothing was verified",
				target->def->name));
	cache_release(hold);
	PG_RETURN_INT64(missing);
}
