/*
 * check.c
 *		The work of a unique key's trigger: checking each new row.
 *
 * We first add the row to the filter.  If that shows us to be the first ever to
 * add its key, nothing is left to do.  Otherwise we search for other rows.
 *
 * Anyone can call the SQL function, with any arguments.  It acts only on a row
 * that the caller's transaction has written, and for an index that is unique.
 * It takes no lock unless the caller has locked one of the index's partitions.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/backend_cache.h"
#include "base/pause_point.h"
#include "base/run_as_owner.h"
#include "base/settings.h"
#include "filter/partition_locate.h"
#include "key/index_compile.h"
#include "metadata/unique_def.h"
#include "unique/check.h"
#include "unique/conflict.h"
#include "unique/key_search.h"
#include "unique/restore.h"
#include "write/add_row.h"

struct UniqueCheck
{
	AddRowState *add;
	CommandId inserted_by; /* InvalidCommandId if rows may have been updated */

	/* The rest is valid while these four are current. */
	uint64 cache_counter;
	Oid role;
	Oid index;
	Oid table;

	const IndexDef *def;  /* compiled; NULL unless the index is unique */
	CachedFilter *cached; /* NULL if it has no filter */

	/* Set up for the first row that needs a search */
	MemoryContext context;
	KeyEvaluator *evaluator;
};

/*
 * The CacheLoader for an index's compiled definition; NULL unless it is unique
 */
static void *
load_unique_index(Oid index, Oid table, List **relations)
{
	const UniqueDef *unique = unique_def_find(table, index);
	IndexDef *def = unique != NULL ? index_def_load(index) : NULL;
	SavedUser saved;

	*relations = list_make2_oid(table, index);
	if (def == NULL)
		return NULL;
	if (def->unsupported != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot check unique constraint \"%s\": %s", def->name,
					   def->unsupported));
	saved = run_as_owner_begin(table);
	index_def_compile(def);
	run_as_owner_end(saved);
	return def;
}

/*
 * The CacheLoader for the OID of a partitioned index's table.  Gives NULL
 * unless "table" is one of its partitions, at any level.
 */
static void *
load_root(Oid table, Oid index, List **relations)
{
	Oid *root = palloc(sizeof(Oid));

	*relations = list_make2_oid(table, index);
	*root = IndexGetRelation(index, true);
	return unique_def_covers(index, table, true) ? root : NULL;
}

/*
 * Other writers cannot search a partition that this transaction has created, so
 * one who writes to it keeps them out.
 */
static LOCKMODE
index_lock_for(Oid relid)
{
	Relation table = relation_open(relid, NoLock);
	bool is_new = table->rd_createSubid != InvalidSubTransactionId;

	relation_close(table, NoLock);
	return is_new ? UNIQUE_DDL_LOCK : UNIQUE_WRITER_LOCK;
}

/*
 * True for a row that has index entries of its own, and lives on at least in
 * its HOT chain: an earlier WHEN clause may have updated it.  It must be of the
 * present subtransaction, so that it does not outlive an error in its check.
 */
static bool
needs_check(HeapTuple row, Buffer buffer)
{
	bool result;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	result = HeapTupleHeaderGetRawXmin(row->t_data) ==
				 GetCurrentTransactionIdIfAny() &&
			 !HeapTupleIsHeapOnly(row) &&
			 (HeapTupleIsHotUpdated(row) ||
			  HeapTupleSatisfiesVisibility(row, SnapshotSelf, buffer));
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	return result;
}

/* A copy of the row at "tid" if it needs a check, or else NULL */
static HeapTuple
fetch_row_to_check(Oid relid, ItemPointer tid)
{
	Relation table = relation_open(relid, NoLock);
	HeapTupleData row = {.t_self = *tid};
	HeapTuple copy = NULL;
	Buffer buffer;

	if (table->rd_rel->relkind == RELKIND_RELATION &&
		table->rd_tableam == GetHeapamTableAmRoutine() &&
		heap_fetch(table, SnapshotAny, &row, &buffer, false))
	{
		if (needs_check(&row, buffer))
			copy = heap_copytuple(&row);
		ReleaseBuffer(buffer);
	}
	relation_close(table, NoLock);
	return copy;
}

/*
 * Locks the index and its table until the transaction ends, and reads both.
 * "is_new_row" says that the executor, and not a caller in SQL, named the row.
 */
static void
prepare(UniqueCheck *check, Oid index, Oid table, ItemPointer tid,
		bool is_new_row)
{
	const Oid *found = cache_fetch(load_root, table, index);
	Oid root = found != NULL ? *found : InvalidOid;
	LOCKMODE mode = index_lock_for(table);

	check->cache_counter = 0;
	check->def = NULL;
	if (!OidIsValid(root) || restore_defers_check(root, index))
		return;
	if (!ConditionalLockRelationOid(root, AccessShareLock) ||
		!ConditionalLockRelationOid(index, mode))
	{
		if (is_new_row || fetch_row_to_check(table, tid) != NULL)
			conflict_wait_for_locks(root, index, mode, table, tid);
		else
		{
			LockRelationOid(root, AccessShareLock);
			LockRelationOid(index, mode);
		}
	}

	check->cache_counter = cache_invalidation_counter;
	check->role = GetUserId();
	check->index = index;
	check->table = table;
	check->evaluator = NULL;
	check->def = cache_fetch(load_unique_index, index, root);
	check->cached = cached_filter_of_index(root, index);
}

/*
 * Adds the row to the table's filters.  Returns true if no other row can have
 * its key, unless that row's writer is going to find ours.
 */
static bool
add_and_claim(UniqueCheck *check, Oid table, ItemPointer tid,
			  TupleTableSlot *slot)
{
	/* The bits must hold every partition before we look at them. */
	const PartitionMap *map = setting_enabled && check->cached != NULL
								  ? partition_locate_summary(check->cached)
								  : NULL;
	Claim claim = {.bits = map != NULL ? map->summary.held_by : 0};
	Claim *wanted = NULL;

	/* The map must know of every partition that was there when they were built.
	 */
	AcceptInvalidationMessages();
	if (map != NULL && map->unheld_count == 0 &&
		check->cache_counter == cache_invalidation_counter)
		wanted = &claim;

	PAUSE_POINT("unique-sets-bits");
	if (slot != NULL && check->inserted_by != InvalidCommandId)
		add_row_inserted(check->add, slot, check->inserted_by, wanted);
	else if (slot != NULL)
		add_row_from_slot(check->add, slot, wanted);
	else
		add_row_by_tid(check->add, table, tid, wanted);
	return claim.won;
}

/* Raises the error that a unique index would. */
static void
report_duplicate(const IndexDef *def, Relation table, Key *key)
{
	Relation root = relation_open(def->table, NoLock);
	Relation index = index_open(def->index, NoLock);
	const char *description =
		BuildIndexValueDescription(index, key->values, key->isnull);

	/* As in _bt_check_unique(), a serialization failure comes first. */
	CheckForSerializableConflictIn(table, NULL, InvalidBlockNumber);
	ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
			errmsg("duplicate key value violates unique constraint \"%s\"",
				   def->name),
			description != NULL
				? errdetail("Key %s already exists.", description)
				: 0,
			errtableconstraint(root, def->name));
}

static void
search_for_key(UniqueCheck *check, Relation table, HeapTuple row)
{
	Oid relid = RelationGetRelid(table);
	Key key;

	if (check->evaluator == NULL)
	{
		MemoryContext caller;

		check->context =
			cache_renew_context(check->context, GetMemoryChunkContext(check));
		caller = MemoryContextSwitchTo(check->context);
		check->evaluator = palloc(sizeof(KeyEvaluator));
		key_init(check->evaluator, index_def_for_search_path(check->def),
				 check->context);
		MemoryContextSwitchTo(caller);
	}
	key_set_row(check->evaluator, key_number_columns(check->def, relid), row,
				RelationGetDescr(table));

	/* A key with a NULL in it equals no other. */
	if (key_is_indexed(check->evaluator) &&
		key_compute(check->evaluator, &key) &&
		conflict_exists(check->evaluator, &key, relid, &row->t_self))
		report_duplicate(check->def, table, &key);
}

/* Checks the row at "tid", if it needs that. */
static void
fetch_and_search(UniqueCheck *check, Oid relid, ItemPointer tid)
{
	Relation table = relation_open(relid, NoLock);
	HeapTuple row;

	if (partition_fetch(relid, check->index)->leaf == NULL)
		key_search_report_uncovered(check->def, relid);
	if ((row = fetch_row_to_check(relid, tid)) != NULL)
		search_for_key(check, table, row);
	relation_close(table, NoLock);
}

/* Creates the state of one call site, which keeps all its data in "context". */
UniqueCheck *
unique_check_create(MemoryContext context)
{
	UniqueCheck *check = MemoryContextAllocZero(context, sizeof(UniqueCheck));

	check->add = add_row_create_state(context);
	check->inserted_by = InvalidCommandId;
	return check;
}

/*
 * Raises an error if another row has the key of one that was just written and
 * indexed.  "slot" has that row, or is NULL.  Allocates in the current memory
 * context.
 */
void
unique_check_row(UniqueCheck *check, Oid index, Oid table, ItemPointer tid,
				 TupleTableSlot *slot)
{
	int hold;

	/* When a row moves between partitions, we are also called with no table. */
	if (!OidIsValid(table) || !ItemPointerIsValid(tid) ||
		!BlockNumberIsValid(ItemPointerGetBlockNumber(tid)) ||
		IsInParallelMode())
		return;

	hold = cache_hold();
	if (unlikely(check->cache_counter != cache_invalidation_counter ||
				 check->index != index || check->table != table ||
				 check->role != GetUserId()))
	{
		check->def = NULL;
		check->cache_counter = 0;
		if (slot != NULL || relation_is_locked(table, RowExclusiveLock))
			prepare(check, index, table, tid, slot != NULL);
	}
	if (check->def != NULL && !add_and_claim(check, table, tid, slot) &&
		relation_is_locked(table, RowExclusiveLock))
		fetch_and_search(check, table, tid);
	cache_release(hold);
}

/* An ExprState that does what the WHEN clause does */
typedef struct CompiledCheck
{
	ExprState expression;
	Oid index;
	bool only_inserts;
	UniqueCheck *check;
} CompiledCheck;

static Datum
run_compiled(ExprState *state, ExprContext *context, bool *isnull)
{
	const CompiledCheck *compiled = (CompiledCheck *) state;
	TupleTableSlot *row = context->ecxt_outertuple;

	if (compiled->only_inserts)
		compiled->check->inserted_by = context->ecxt_estate->es_output_cid;

	unique_check_row(compiled->check, compiled->index, row->tts_tableOid,
					 &row->tts_tid, row);
	*isnull = false;
	return BoolGetDatum(false);
}

/* The UniqueClauseCompiler for write/when_clause.c */
ExprState *
unique_check_compile(Oid index, MemoryContext context, bool only_inserts)
{
	CompiledCheck *compiled =
		MemoryContextAllocZero(context, sizeof(CompiledCheck));

	NodeSetTag(compiled, T_ExprState);
	compiled->expression.flags = EEO_FLAG_IS_QUAL;
	compiled->expression.evalfunc = run_compiled;
	compiled->index = index;
	compiled->check = unique_check_create(context);
	compiled->only_inserts = only_inserts;
	return &compiled->expression;
}
