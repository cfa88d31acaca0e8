/*
 * conflict.c
 *		Deciding which of the writers of one key may keep its row.
 *
 * Each writer has made its index entry, and set its bits, before it searches
 * for others' rows with a dirty snapshot.  So of any two, at least one finds
 * the other, and waits for that transaction.
 *
 * If both did, they would deadlock, as with an exclusion constraint.  So a
 * writer passes over a row whose own search is certain to come later:
 *
 * - Its writer is waiting, and will search again when it wakes.  It shows that
 *   by a lock on its row.  The choice between waiting and winning is made under
 *   a lock on the constraint, so two writers cannot pass over each other.
 * - Its writer has not finished inserting it, and may be waiting for us in
 *   another unique index.
 *
 * A table's keys are checked one after another.  A writer that waits for one is
 * still to search for that and the later ones, but it has won the earlier ones.
 * So a row has a lock for each key.
 *
 * These are heavyweight locks, so that all this works without shared memory of
 * our own.  test/model/unique.pml is a model of it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_am_d.h"
#include "commands/trigger.h"
#include "executor/executor.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/wait_event.h"

#include "base/pause_point.h"
#include "key/expr_calls.h"
#include "metadata/unique_def.h"
#include "search/index_probe.h"
#include "unique/conflict.h"
#include "unique/key_search.h"

typedef struct Contest
{
	KeySearch search;
	SnapshotData dirty;
	Oid table; /* of our own row */
	ItemPointerData own_row;
	/* We hold the constraint's lock, and may pass over rows. */
	bool is_decisive;

	/* The partition's triggers for this key and for those checked after it */
	List *undecided;
	bool has_earlier_key;

	List *awaited_tables; /* which we keep locked for the next search */

	/* What the last search found */
	Oid locked_table; /* at which it had to stop */
	bool has_own_row;
	bool has_duplicate;
	TransactionId rival; /* whose outcome decides, if there is no duplicate */
	bool rival_inserts;	 /* rather than deletes */
} Contest;

/*
 * The lock that shows a row's writer to be waiting, and still to search for the
 * key of this trigger of its partition.  The partition's index would not do to
 * name the key, as REINDEX CONCURRENTLY replaces it while writers wait.
 */
static LOCKTAG
waiting_row_lock(Oid trigger, const ItemPointerData *row)
{
	LOCKTAG tag;

	SET_LOCKTAG_TUPLE(tag, MyDatabaseId, trigger,
					  ItemPointerGetBlockNumberNoCheck(row),
					  ItemPointerGetOffsetNumberNoCheck(row));

	/* A table can have the same OID.  PostgreSQL takes no lock of this type. */
	tag.locktag_type = LOCKTAG_USERLOCK;
	return tag;
}

static LOCKTAG
constraint_lock(const IndexDef *def)
{
	LOCKTAG tag;

	SET_LOCKTAG_TUPLE(tag, MyDatabaseId, def->index, 0, InvalidOffsetNumber);
	return tag;
}

/* True if the row's writer holds waiting_row_lock() for this index's key. */
static bool
writer_is_waiting(const FoundRow *row, Oid index)
{
	/* unique_def_index() reads the catalog, which can rebuild the original. */
	const TriggerDesc *triggers = CopyTriggerDesc(row->table->trigdesc);

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];
		LOCKTAG tag = waiting_row_lock(trigger->tgoid, &row->entry);

		if (unique_def_index(trigger) != index)
			continue;
		if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
			return true;
		LockRelease(&tag, ShareLock, false);
	}
	return false;
}

/*
 * True if the row is due an entry in this unique index, and does not have it
 * yet. We evaluate nothing that could fail on somebody else's row.
 */
static bool
lacks_entry(const FoundRow *row, Relation index)
{
	IndexInfo *info = BuildIndexInfo(index);
	int column_count = info->ii_NumIndexKeyAttrs;
	ScanKeyData conditions[INDEX_MAX_KEYS];
	IndexDef *def;
	IndexScanDesc scan;
	ItemPointer entry;
	Key key;

	if (info->ii_Expressions != NIL ||
		expr_may_have_effect((Node *) info->ii_Predicate))
		return false;
	if (info->ii_Predicate != NIL)
	{
		EState *executor = CreateExecutorState();
		ExprContext *context = GetPerTupleExprContext(executor);
		bool is_indexed;

		context->ecxt_scantuple = row->slot;
		is_indexed =
			ExecQual(ExecPrepareQual(info->ii_Predicate, executor), context);
		FreeExecutorState(executor);
		if (!is_indexed)
			return false;
	}

	FormIndexDatum(info, row->slot, NULL, key.values, key.isnull);
	def = index_def_load(RelationGetRelid(index));
	if (memchr(key.isnull, true, column_count) != NULL || def == NULL ||
		def->unsupported != NULL)
		return false;
	index_probe_conditions(def, index, &key, conditions);
	scan = index_beginscan(row->table, index, SnapshotAny, NULL, column_count,
						   0, SO_NONE);
	index_rescan(scan, conditions, column_count, NULL, 0);
	do
		entry = index_getnext_tid(scan, ForwardScanDirection);
	while (entry != NULL &&
		   !ItemPointerEquals(entry, (ItemPointer) &row->entry));
	index_endscan(scan);
	return entry == NULL;
}

static bool
is_still_being_inserted(const FoundRow *row)
{
	bool lacking = false;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(row->table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		lacking =
			lacking ||
			(index->rd_index->indisunique && index->rd_index->indisvalid &&
			 index->rd_rel->relam == BTREE_AM_OID && lacks_entry(row, index));
		index_close(index, AccessShareLock);
	}
	return lacking;
}

/* The RowVisitor for the dirty snapshot, which tells who is changing the row */
static bool
judge_row(const FoundRow *row, void *arg)
{
	Contest *contest = arg;
	TransactionId inserter = contest->dirty.xmin;
	TransactionId deleter = contest->dirty.xmax;

	if (RelationGetRelid(row->table) == contest->table &&
		ItemPointerEquals((ItemPointer) &row->entry, &contest->own_row))
		contest->has_own_row = true;
	else if (TransactionIdIsValid(inserter))
	{
		if (TransactionIdIsValid(contest->rival) ||
			contest->dirty.speculativeToken != 0 ||
			(contest->is_decisive &&
			 (writer_is_waiting(row, contest->search.def->index) ||
			  is_still_being_inserted(row))))
			return false;
		contest->rival = inserter;
		contest->rival_inserts = true;
	}
	else if (TransactionIdIsValid(deleter))
	{
		contest->rival = deleter;
		contest->rival_inserts = false;
	}
	else
		contest->has_duplicate = true;
	return contest->has_duplicate;
}

/* Searches for other rows.  Returns true if that settles the matter. */
static bool
is_settled(Contest *contest)
{
	contest->rival = InvalidTransactionId;
	contest->locked_table = InvalidOid;
	key_search(&contest->search);
	if (OidIsValid(contest->locked_table))
		return false;
	if (!contest->has_duplicate && !contest->has_own_row)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("cannot check unique constraint \"%s\"",
				   contest->search.def->name),
			errdetail(
				"The new row is not in the index under the key that was computed for it."),
			errhint(
				"Make sure that the index's functions are immutable, and that every partition has the index."));
	return contest->has_duplicate || !TransactionIdIsValid(contest->rival);
}

/* The RowVisitor that looks for a row which this transaction has deleted */
static bool
was_deleted_by_us(const FoundRow *row, void *unused)
{
	BufferHeapTupleTableSlot *slot = (BufferHeapTupleTableSlot *) row->slot;
	HeapTupleHeader header = slot->base.tuple->t_data;
	bool result;

	Assert(TTS_IS_BUFFERTUPLE(row->slot));
	LockBuffer(slot->buffer, BUFFER_LOCK_SHARE);
	result = !(header->t_infomask & HEAP_XMAX_INVALID) &&
			 !HEAP_XMAX_IS_LOCKED_ONLY(header->t_infomask) &&
			 TransactionIdIsCurrentTransactionId(
				 HeapTupleHeaderGetUpdateXid(header));
	LockBuffer(slot->buffer, BUFFER_LOCK_UNLOCK);
	return result;
}

/*
 * True if we have updated, moved or deleted an earlier row with the key.  Any
 * other writer of the key is then about to wait for us.
 */
static bool
had_key_before(const Contest *contest)
{
	KeySearch search = contest->search;

	search.snapshot = SnapshotAny;
	search.visit = was_deleted_by_us;
	search.locked_table = NULL;
	return key_search(&search);
}

/* Finds out which keys our row has yet to win, by the order of the triggers. */
static void
list_undecided_keys(Contest *contest, Oid this_index)
{
	Relation table = table_open(contest->table, NoLock);
	const TriggerDesc *triggers = CopyTriggerDesc(table->trigdesc);
	bool is_reached = false;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];
		Oid index = unique_def_index(trigger);
		bool is_this_key = index == this_index;

		if (!is_this_key && (trigger->tgenabled != TRIGGER_FIRES_ALWAYS ||
							 unique_def_find(contest->table, index) == NULL))
			continue;
		is_reached |= is_this_key;
		if (!is_reached)
			contest->has_earlier_key = true;
		else
			contest->undecided =
				lappend_oid(contest->undecided, trigger->tgoid);
	}
	table_close(table, NoLock);
}

static void
show_waiting(const Contest *contest, bool is_waiting)
{
	ListCell *cell;

	foreach (cell, contest->undecided)
	{
		LOCKTAG tag = waiting_row_lock(lfirst_oid(cell), &contest->own_row);

		if (is_waiting)
			LockAcquire(&tag, ExclusiveLock, false, false);
		else
			LockRelease(&tag, ExclusiveLock, false);
	}
}

/*
 * Takes the locks that a row's check needs.  DDL that holds them may itself be
 * waiting for a rival, so the row is marked meanwhile.  Whoever passes over it
 * is found by the check that must follow.
 */
void
conflict_wait_for_locks(Oid root, Oid index, LOCKMODE index_mode, Oid table,
						ItemPointer own_row)
{
	Contest contest = {.table = table, .own_row = *own_row};

	list_undecided_keys(&contest, index);
	show_waiting(&contest, true);
	LockRelationOid(root, AccessShareLock);
	LockRelationOid(index, index_mode);
	show_waiting(&contest, false);
}

/*
 * Whoever has locked a partition may go on to write our key, as in a reload
 * after TRUNCATE.  So we wait for that lock as for a rival, with our row
 * marked.
 */
static void
wait_for_table(Contest *contest, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);

	LockRelationOid(contest->locked_table, AccessShareLock);
	contest->awaited_tables =
		lappend_oid(contest->awaited_tables, contest->locked_table);
	MemoryContextSwitchTo(caller);
}

static void
unlock_awaited_tables(Contest *contest)
{
	ListCell *cell;

	foreach (cell, contest->awaited_tables)
		UnlockRelationOid(lfirst_oid(cell), AccessShareLock);
	contest->awaited_tables = NIL;
}

static void
wait_for_rival(Contest *contest, int *naps)
{
	unlock_awaited_tables(contest);

	/*
	 * One that is about to wait for us, for this key or an earlier one, needs
	 * only time to say so.  If it takes too long, the deadlock detector must
	 * know that we wait.
	 */
	if (contest->rival_inserts && ++*naps <= DeadlockTimeout &&
		(contest->has_earlier_key || had_key_before(contest)))
	{
		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, 1,
						 PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}
	else
		XactLockTableWait(contest->rival, NULL, NULL, XLTW_None);
}

/*
 * True if another row has the key of one that this transaction has just written
 * and indexed, and added to the filter.  Waits for transactions whose outcome
 * decides that.  The caller has locked the root table, and holds the cache.
 */
bool
conflict_exists(KeyEvaluator *evaluator, const Key *key, Oid table,
				ItemPointer own_row)
{
	Contest contest = {.table = table, .own_row = *own_row};
	LOCKTAG constraint = constraint_lock(evaluator->def);
	MemoryContext scratch;
	MemoryContext caller;
	bool is_waiting = false;
	int naps = 0;

	InitDirtySnapshot(contest.dirty);
	contest.search = (KeySearch){
		evaluator->def, &evaluator->encoder,  key, &contest.dirty, judge_row,
		&contest,		&contest.locked_table};
	PAUSE_POINT("unique-searches");
	if (is_settled(&contest))
		return contest.has_duplicate;

	list_undecided_keys(&contest, evaluator->def->index);
	scratch =
		AllocSetContextCreate(CurrentMemoryContext, "username_bloom conflict",
							  ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	contest.is_decisive = true;
	for (;;)
	{
		LockAcquire(&constraint, ExclusiveLock, false, false);
		if (is_settled(&contest))
			break;
		if (!is_waiting)
			show_waiting(&contest, true);
		is_waiting = true;
		LockRelease(&constraint, ExclusiveLock, false);
		if (OidIsValid(contest.locked_table))
			wait_for_table(&contest, caller);
		else
			wait_for_rival(&contest, &naps);
		MemoryContextReset(scratch);
	}

	/* A loser's row stays marked, so that nobody waits for it to be rolled
	 * back. */
	if (is_waiting && !contest.has_duplicate)
		show_waiting(&contest, false);
	LockRelease(&constraint, ExclusiveLock, false);
	unlock_awaited_tables(&contest);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return contest.has_duplicate;
}
