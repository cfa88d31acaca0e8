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
 * These are heavyweight locks, so that all this works without shared memory of
 * our own.  test/model/unique.pml is a model of it.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/pg_am_d.h"
#include "executor/executor.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/wait_event.h"

#include "base/pause_point.h"
#include "key/expr_calls.h"
#include "search/index_probe.h"
#include "unique/conflict.h"
#include "unique/key_search.h"

typedef struct Contest
{
	KeySearch search;
	SnapshotData dirty;
	Oid table; /* of our own row */
	ItemPointerData own_row;
	bool is_waiting; /* as our row shows, so others may have passed over it */
	bool
		is_decisive; /* we hold the constraint's lock, and may pass over rows */

	/* What the last search found */
	bool has_own_row;
	bool has_duplicate;
	TransactionId rival; /* whose outcome decides, if there is no duplicate */
	bool rival_inserts;	 /* rather than deletes */
} Contest;

/*
 * The lock that shows a row's writer to be waiting.  PostgreSQL locks a tuple
 * only to change it, which nobody else can do before the row is committed.
 */
static LOCKTAG
waiting_row_lock(Oid table, const ItemPointerData *row)
{
	LOCKTAG tag;

	SET_LOCKTAG_TUPLE(tag, MyDatabaseId, table,
					  ItemPointerGetBlockNumberNoCheck(row),
					  ItemPointerGetOffsetNumberNoCheck(row));
	return tag;
}

/* PostgreSQL locks no tuple of an index. */
static LOCKTAG
constraint_lock(const IndexDef *def)
{
	LOCKTAG tag;

	SET_LOCKTAG_TUPLE(tag, MyDatabaseId, def->index, 0, InvalidOffsetNumber);
	return tag;
}

static bool
writer_is_waiting(const FoundRow *row)
{
	LOCKTAG tag = waiting_row_lock(RelationGetRelid(row->table), &row->entry);

	if (LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return true;
	LockRelease(&tag, ShareLock, false);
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
			 (writer_is_waiting(row) || is_still_being_inserted(row))))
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
	key_search(&contest->search);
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
	return key_search(&search);
}

static void
wait_for_rival(const Contest *contest, int *naps)
{
	/*
	 * One that is about to wait for us needs only time to say so.  If it takes
	 * too long, the deadlock detector must know that we wait.
	 */
	if (contest->rival_inserts && ++*naps <= DeadlockTimeout &&
		had_key_before(contest))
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
 * Call before waiting for DDL, which may itself wait for a rival.  Others then
 * pass over the row, so conflict_exists() must follow, with "is_waiting".
 */
void
conflict_show_waiting(Oid index, Oid table, ItemPointer own_row)
{
	LOCKTAG tag = waiting_row_lock(table, own_row);

	LockAcquire(&tag, ExclusiveLock, false, false);
}

static void
begin_waiting(void *arg)
{
	Contest *contest = arg;

	if (!contest->is_waiting)
		conflict_show_waiting(contest->search.def->index, contest->table,
							  &contest->own_row);
	contest->is_waiting = true;
}

/*
 * True if another row has the key of one that this transaction has just written
 * and indexed, and added to the filter.  Waits for transactions whose outcome
 * decides that.  The caller has locked the root table, and holds the cache.
 */
bool
conflict_exists(KeyEvaluator *evaluator, const Key *key, Oid table,
				ItemPointer own_row, bool is_waiting)
{
	Contest contest = {
		.table = table, .own_row = *own_row, .is_waiting = is_waiting};
	LOCKTAG constraint = constraint_lock(evaluator->def);
	MemoryContext scratch;
	MemoryContext caller;
	LOCKTAG waiting;
	int naps = 0;

	InitDirtySnapshot(contest.dirty);
	contest.search = (KeySearch){evaluator->def, &evaluator->encoder, key,
								 &contest.dirty, judge_row,			  &contest,
								 begin_waiting};
	PAUSE_POINT("unique-searches");
	if (is_settled(&contest) && (contest.has_duplicate || !contest.is_waiting))
		return contest.has_duplicate;

	scratch =
		AllocSetContextCreate(CurrentMemoryContext, "username_bloom conflict",
							  ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(scratch);
	waiting = waiting_row_lock(table, own_row);
	contest.is_decisive = true;
	for (;;)
	{
		LockAcquire(&constraint, ExclusiveLock, false, false);
		if (is_settled(&contest))
			break;
		begin_waiting(&contest);
		LockRelease(&constraint, ExclusiveLock, false);
		wait_for_rival(&contest, &naps);
		MemoryContextReset(scratch);
	}

	/* A loser's row stays marked, so that nobody waits for it to be rolled
	 * back. */
	if (contest.is_waiting && !contest.has_duplicate)
		LockRelease(&waiting, ExclusiveLock, false);
	LockRelease(&constraint, ExclusiveLock, false);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return contest.has_duplicate;
}
