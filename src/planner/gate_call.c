/*
 * gate_call.c
 *		Asking the filter when a gated scan starts.
 *
 * The executor evaluates the gate in place of an index condition's value, each
 * time that the scan starts.  We return NULL for a key that the filter lacks,
 * and an array without such keys.  A B-tree reads no page for a NULL key.  In
 * any doubt we return the value as it came.
 *
 * The plan settles only which filter goes with the scan.  Whether that filter
 * may be used is decided here, after the query has taken its snapshot.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/parallel.h"
#include "catalog/index.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "storage/lmgr.h"
#include "utils/array.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/backend_cache.h"
#include "base/settings.h"
#include "filter/verdict.h"
#include "planner/gate_call.h"
#include "planner/gate_match.h"

/* What one gate keeps during one execution of its plan */
typedef struct GateCall
{
	/* The rest is valid while these two are current. */
	uint64 cache_counter;
	Oid role;

	const IndexDef *def; /* the filter's; NULL if every value passes through */
	VerdictScope scope;
	Partition *partition; /* the scanned one, if the scope has partitions */
	PartitionList partitions;
	MemoryContext context;
	KeyEncoder encoder;

	int column; /* the key column that GATE_ARG_VALUE is for */
	bool is_array;
	Oid types[INDEX_MAX_KEYS]; /* of the values, or of the array's elements */
} GateCall;

/*
 * A standby makes a transaction's rows visible before it tells of the REINDEX
 * in that transaction, and only the index's lock covers the gap.  The query
 * would not take this index's lock, so we only test it.
 */
static bool
is_locked_by_replay(Oid index)
{
	if (!RecoveryInProgress())
		return false;
	if (!ConditionalLockRelationOid(index, AccessShareLock))
		return true;
	UnlockRelationOid(index, AccessShareLock);
	return false;
}

/* True if the active snapshot sees the index's current row in this syscache. */
static bool
snapshot_sees_row(int cache, Oid index)
{
	HeapTuple row = SearchSysCache1(cache, ObjectIdGetDatum(index));
	TransactionId writer;

	if (!HeapTupleIsValid(row))
		return false;
	writer = HeapTupleHeaderGetXmin(row->t_data);
	ReleaseSysCache(row);
	return !XidInMVCCSnapshot(writer, GetActiveSnapshot());
}

/*
 * An index that was built after our snapshot can lack rows that the snapshot
 * sees: older versions in a HOT chain, and rows that were dead on the primary
 * while a standby still read them.  A build ends by writing the index's row in
 * pg_class or, if it is concurrent, in pg_index.
 */
static bool
is_newer_than_snapshot(Oid index)
{
	return !snapshot_sees_row(RELOID, index) ||
		   !snapshot_sees_row(INDEXRELID, index);
}

static CachedFilter *
filter_of_index(Oid table, Oid index)
{
	ListCell *cell;

	foreach (cell, cached_filters_of(table))
	{
		if (((CachedFilter *) lfirst(cell))->def->index == index)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Finds the filter, and checks what holds until the cache changes.  Returns why
 * the filter cannot be used, or NULL.
 */
static const char *
find_filter(GateCall *call, Oid filter_index, Oid scanned_index)
{
	Oid table = IndexGetRelation(filter_index, true);
	const GateMatch *match = NULL;
	Oid physical_index = filter_index;
	CachedFilter *cached;
	const char *objection;

	/* The leader has locked a partition's root, but a worker has not. */
	if (OidIsValid(table) && IsParallelWorker())
		LockRelationOid(table, AccessShareLock);
	if (!OidIsValid(table) || !relation_is_locked(table, AccessShareLock) ||
		(cached = filter_of_index(table, filter_index)) == NULL ||
		(scanned_index != filter_index &&
		 (match = gate_match(scanned_index, filter_index)) == NULL))
		return "The table no longer has the filter.";

	call->def = cached->def;
	call->scope = (VerdictScope){
		.cached = cached,
		.has_row_security =
			cached->has_row_security &&
			check_enable_rls(table, InvalidOid, true) == RLS_ENABLED};
	if ((objection = verdict_session_objection(&call->scope)) != NULL)
		return objection;
	if (call->def->hashing_may_run_query)
		return "The key's hash function is not an immutable C function.";

	/* The rest concerns a scan of another index than the filter's. */
	if (match == NULL)
		return NULL;

	if ((match->covers_more || match->table != table) &&
		pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		return "The filter covers other rows than the scan, and this role has no SELECT on the table.";
	if (match->table != table)
	{
		call->partition = partition_fetch(match->table, filter_index);
		if (call->partition->leaf == NULL)
			return "The filter does not cover this partition.";
		physical_index = call->partition->leaf->index;
		partition_list_set_one(&call->partitions, &call->partition);
		call->scope.partitions = &call->partitions;
	}

	if (physical_index == scanned_index)
		return NULL;
	if (is_locked_by_replay(physical_index))
		return "The filter's index is locked.";
	if (is_newer_than_snapshot(physical_index))
		return "The filter's index is newer than the query's snapshot.";
	return NULL;
}

/* The position among the call's arguments of a key column's value */
static inline int
argument_of(const GateCall *call, int column)
{
	if (column == call->column)
		return GATE_ARG_VALUE;
	return GATE_ARG_OTHER_VALUES +
		   (column < call->column ? column : column - 1);
}

static void
describe_arguments(GateCall *call, FunctionCallInfo fcinfo)
{
	const IndexDef *def = call->def;

	call->column = PG_NARGS() > GATE_ARG_POSITION
					   ? PG_GETARG_INT32(GATE_ARG_POSITION) - 1
					   : 0;
	Assert(PG_NARGS() == (def->layout.column_count == 1
							  ? GATE_ARG_POSITION
							  : GATE_ARG_POSITION + def->layout.column_count));

	call->is_array = false;
	for (int i = 0; i < def->layout.column_count; i++)
	{
		Oid operand_type = def->key_columns[i].operand_type;
		Oid type = get_fn_expr_argtype(fcinfo->flinfo, argument_of(call, i));

		if (type != operand_type)
			type = getBaseType(type);
		if (type != operand_type && type_is_array(type))
		{
			Assert(i == call->column);
			call->is_array = true;
			type = getBaseType(get_element_type(type));
		}
		call->types[i] = type;
	}
}

/* Sets up the call, or sets call->def to NULL. */
static void
open_call(GateCall *call, FunctionCallInfo fcinfo)
{
	Oid scanned_index = PG_GETARG_OID(GATE_ARG_SCANNED_INDEX);
	uint64 cache_counter;
	const char *reason;

	/* Taking a lock that we already hold does not process invalidations. */
	AcceptInvalidationMessages();
	do
	{
		CHECK_FOR_INTERRUPTS();
		cache_counter = cache_invalidation_counter;
		reason = find_filter(call, PG_GETARG_OID(GATE_ARG_FILTER_INDEX),
							 scanned_index);
	} while (cache_counter != cache_invalidation_counter);

	if (reason == NULL)
	{
		call->context =
			cache_renew_context(call->context, fcinfo->flinfo->fn_mcxt);
		encoding_init(&call->encoder, &call->def->layout, call->context);
		describe_arguments(call, fcinfo);

		/* This can change at any time, so each key checks it again. */
		if (message_level_is_interesting(DEBUG1) &&
			!verdict_is_available(&call->scope))
			reason = "The filter is not ready for this table and transaction.";
	}
	else
		call->def = NULL;
	call->cache_counter = cache_counter;
	call->role = GetUserId();

	if (reason != NULL)
		ereport(DEBUG1,
				errmsg("the gate passes every key to index \"%s\"",
					   get_rel_name(scanned_index)),
				errdetail("%s", reason));
}

/*
 * Sets one column of the key.  An integer may be compared with a column of
 * another width.  One that is out of range matches no row, so it does no harm
 * that it becomes some other key.
 */
static inline void
set_column(const GateCall *call, Key *key, int column, Datum value, bool isnull)
{
	const KeyColumn *key_column = &call->def->key_columns[column];
	Oid type = call->types[column];

	if (unlikely(type != key_column->operand_type) && !isnull &&
		key_column->family == INTEGER_BTREE_FAM_OID)
	{
		int64 number = type == INT2OID	 ? DatumGetInt16(value)
					   : type == INT4OID ? DatumGetInt32(value)
										 : DatumGetInt64(value);

		value = key_column->operand_type == INT2OID
					? Int16GetDatum((int16) number)
				: key_column->operand_type == INT4OID
					? Int32GetDatum((int32) number)
					: Int64GetDatum(number);
	}
	key->values[column] = value;
	key->isnull[column] = isnull;
}

/* Sets every column of the key but the one that GATE_ARG_VALUE is for. */
static inline void
set_other_columns(const GateCall *call, Key *key, FunctionCallInfo fcinfo)
{
	for (int i = 0; i < call->def->layout.column_count; i++)
	{
		int argument = argument_of(call, i);

		if (i != call->column)
			set_column(call, key, i, PG_GETARG_DATUM(argument),
					   PG_ARGISNULL(argument));
	}
}

/* True if no row that the scan can return has this value. */
static bool
filter_lacks(GateCall *call, Key *key, Datum value)
{
	Verdict verdict;

	set_column(call, key, call->column, value, false);
	verdict = verdict_for_key(&call->scope, &call->encoder, key);
	if (verdict != FILTER_NOT_USED)
		filter_count(&call->scope.cached->filter, 1, verdict == FILTER_LACKS,
					 0);
	return verdict == FILTER_LACKS;
}

/*
 * Copies to "kept" those of up to FILTER_BATCH_SIZE values that the filter does
 * not rule out, and returns how many they are.  The two arrays may overlap.
 */
static int
keep_possible(GateCall *call, Key *key, const Datum *values, int count,
			  Datum *kept)
{
	Verdict verdicts[FILTER_BATCH_SIZE] = {FILTER_NOT_USED};
	VerdictBatch batch;
	int kept_count = 0;
	int asked = 0;

	if (verdict_batch_begin(&batch, &call->scope))
	{
		for (int i = 0; i < count; i++)
		{
			CHECK_FOR_INTERRUPTS();
			set_column(call, key, call->column, values[i], false);
			verdict_batch_add(&batch, &call->encoder, key, i);
		}
		verdict_batch_finish(&batch, verdicts);
	}
	for (int i = 0; i < count; i++)
	{
		asked += verdicts[i] != FILTER_NOT_USED;
		if (verdicts[i] != FILTER_LACKS)
			kept[kept_count++] = values[i];
	}
	filter_count(&call->scope.cached->filter, asked, count - kept_count, 0);
	return kept_count;
}

/*
 * Returns the array without the elements that match no row, or NULL if none is
 * left.  A B-tree sorts the elements, so their order and shape do not matter.
 */
static ArrayType *
remove_lacking(GateCall *call, Key *key, ArrayType *array)
{
	Datum *values;
	bool *nulls;
	int total;
	int count = 0;
	int kept = 0;
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment,
					  &values, &nulls, &total);
	for (int i = 0; i < total; i++)
	{
		if (!nulls[i])
			values[count++] = values[i];
	}

	for (int first = 0; first < count; first += FILTER_BATCH_SIZE)
		kept +=
			keep_possible(call, key, values + first,
						  Min(FILTER_BATCH_SIZE, count - first), values + kept);

	if (kept == count)
		return array;
	return kept == 0 ? NULL
					 : construct_array(values, kept, ARR_ELEMTYPE(array),
									   length, by_value, alignment);
}

/*
 * Evaluates a gate that gate_scan.c has put in a plan.  Allocates in the
 * current memory context, which the executor resets before it starts the scan
 * again.
 */
Datum
gate_call(FunctionCallInfo fcinfo)
{
	GateCall *call = fcinfo->flinfo->fn_extra;
	Datum value = PG_GETARG_DATUM(GATE_ARG_VALUE);
	Key key;
	int hold;

	if (PG_ARGISNULL(GATE_ARG_VALUE))
		PG_RETURN_NULL();
	if (PG_NARGS() <= GATE_ARG_SCANNED_INDEX || !settings_gate_is_on() ||
		!ActiveSnapshotSet())
		return value;

	if (call == NULL)
		call = fcinfo->flinfo->fn_extra =
			MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(GateCall));
	hold = cache_hold();
	if (unlikely(call->cache_counter != cache_invalidation_counter ||
				 call->role != GetUserId()))
		open_call(call, fcinfo);

	if (call->def != NULL)
	{
		set_other_columns(call, &key, fcinfo);
		if (call->is_array)
		{
			ArrayType *rest =
				remove_lacking(call, &key, DatumGetArrayTypeP(value));

			value = PointerGetDatum(rest);
			fcinfo->isnull = rest == NULL;
		}
		else
			fcinfo->isnull = filter_lacks(call, &key, value);
	}
	cache_release(hold);
	return fcinfo->isnull ? (Datum) 0 : value;
}
