/*
 * gate_filter.c
 *		Whether a gated scan may use its filter.
 *
 * The plan settles only which filter goes with the scan.  The rest is decided
 * here, after the query has taken its snapshot.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/parallel.h"
#include "catalog/index.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/backend_cache.h"
#include "scan/gate_filter.h"
#include "scan/gate_match.h"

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

/* The checks for a scan of another index than the filter's own */
static const char *
check_other_index(GateFilter *gate, Oid scanned_index, const GateMatch *match)
{
	const IndexDef *def = gate->scope.cached->def;
	Oid physical_index = def->index;

	if ((match->covers_more || match->table != def->table) &&
		pg_class_aclcheck(def->table, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		return "The filter covers other rows than the scan, and this role has no SELECT on the table.";
	if (match->table != def->table)
	{
		gate->partition = partition_fetch(match->table, def->index);
		if (gate->partition->leaf == NULL)
			return "The filter does not cover this partition.";
		physical_index = gate->partition->leaf->index;
		partition_list_set_one(&gate->partitions, &gate->partition);
		gate->scope.partitions = &gate->partitions;
	}

	if (physical_index == scanned_index)
		return NULL;
	if (is_locked_by_replay(physical_index))
		return "The filter's index is locked.";
	if (is_newer_than_snapshot(physical_index))
		return "The filter's index is newer than the query's snapshot.";
	return NULL;
}

static const char *
find_filter(GateFilter *gate, Oid filter_index, Oid scanned_index)
{
	Oid table = IndexGetRelation(filter_index, true);
	const GateMatch *match = NULL;
	CachedFilter *cached;
	const char *objection;

	/* The leader has locked a partition's root, but a worker has not. */
	if (OidIsValid(table) && IsParallelWorker())
		LockRelationOid(table, AccessShareLock);
	if (!OidIsValid(table) || !relation_is_locked(table, AccessShareLock) ||
		(cached = cached_filter_of_index(table, filter_index)) == NULL ||
		(scanned_index != filter_index &&
		 (match = gate_match(scanned_index, filter_index)) == NULL))
		return "The table no longer has the filter.";

	gate->scope = (VerdictScope){
		.cached = cached,
		.has_row_security =
			cached->has_row_security &&
			check_enable_rls(table, InvalidOid, true) == RLS_ENABLED};
	if ((objection = verdict_session_objection(&gate->scope)) != NULL)
		return objection;
	if (cached->def->hashing_may_run_query)
		return "The key's hash function is not an immutable C function.";
	return match != NULL ? check_other_index(gate, scanned_index, match) : NULL;
}

/*
 * Finds the filter, and checks what holds while gate_filter_is_current() is
 * true.  Returns why the filter cannot be used, or NULL.  The caller has locked
 * the scanned table, and holds the cache.
 */
const char *
gate_filter_open(GateFilter *gate, Oid filter_index, Oid scanned_index)
{
	uint64 cache_counter;
	const char *objection;

	/* Taking a lock that we already hold does not process invalidations. */
	AcceptInvalidationMessages();
	do
	{
		CHECK_FOR_INTERRUPTS();
		cache_counter = cache_invalidation_counter;
		objection = find_filter(gate, filter_index, scanned_index);
	} while (cache_counter != cache_invalidation_counter);
	gate->cache_counter = cache_counter;
	gate->role = GetUserId();
	return objection;
}
