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
#include "base/compat.h"
#include "base/run_as_owner.h"
#include "key/key_eval.h"
#include "lookup/target.h"
#include "shmem/filter_access.h"

SQL_FUNCTION(username_bloom_verify);

/* True if the filter would keep a search for the key away from this table. */
static bool
is_missing(const VerdictScope *scope, KeyEncoder *encoder, const Key *key,
		   Oid relid)
{
	LocatorSlots slots;
	Verdict verdict = verdict_locate(scope, encoder, key, &slots);

	return verdict == FILTER_LACKS ||
		   (verdict == FILTER_PASSES &&
			!locator_slots_contain(&slots, locator_slot(relid)));
}

/* Counts the visible rows of one table or partition that the filter misses. */
static int64
count_missing(const VerdictScope *scope, KeyEvaluator *evaluator, Oid relid)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "username_bloom verify", ALLOCSET_DEFAULT_SIZES);
	Relation table = table_open(relid, AccessShareLock);
	TableScanDesc scan =
		table_beginscan(table, GetActiveSnapshot(), 0, NULL, SO_NONE);
	const AttrNumber *numbers = key_number_columns(evaluator->def, relid);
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
			missing += is_missing(scope, &evaluator->encoder, &key, relid);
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
 * username_bloom.verify(): returns the number of rows whose key the filter
 * lacks, or does not locate in the row's partition.  That should be 0.  Locks
 * the table as a SELECT does.
 */
Datum
username_bloom_verify(PG_FUNCTION_ARGS)
{
	int hold = cache_hold();
	Target *target =
		target_open(target_argument(PG_GETARG_OID(0)), TARGET_TO_MANAGE);
	int64 missing = 0;
	VerdictScope scope;

	resolve_require_filter(&target->resolved);
	target_refuse_row_security(target, "verify");
	scope = target_whole_scope(target);
	scope.is_audit = true;
	if (verdict_is_available(&scope))
	{
		/* The caller may be a superuser, so the owner runs the expressions. */
		SavedUser saved_user = run_as_owner_begin(target->def->table);
		KeyEvaluator evaluator;

		key_init(&evaluator, target->def, CurrentMemoryContext);
		if (scope.partitions == NULL)
			missing = count_missing(&scope, &evaluator, target->def->table);
		for (int i = 0; scope.partitions != NULL && i < scope.partitions->count;
			 i++)
		{
			if (!scope.partitions->members[i]->partitioned)
				missing += count_missing(&scope, &evaluator,
										 scope.partitions->members[i]->table);
		}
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
