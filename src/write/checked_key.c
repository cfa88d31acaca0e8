/*
 * checked_key.c
 *		A new row's key, for an index that calls user-defined functions.
 *
 * Such a function can give us another result than it gave the executor, or an
 * error.  The names in its body are looked up when it is inlined or first run,
 * under the search_path of that moment.
 *
 * So we take the key that the executor inserted, if new_entries.c has it.
 *
 * If not, we evaluate the expressions that the executor did: the relcache's
 * copy, which does not change while the executor has the index open.  We do it
 * in a subtransaction, so that an error does not fail the write.  And we accept
 * a key only if the index has an entry with that key for this row.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "utils/rel.h"
#include "utils/resowner.h"

#include "base/compat.h"
#include "write/checked_key.h"
#include "write/new_entries.h"

struct CheckedKeyState
{
	const IndexDef *def;
	Oid table;
	Oid leaf_index; /* def->index, or its partition on the table */
	MemoryContext context;
	KeyEncoder encoder;
	EntryCursor cursor;

	/* Set up at first use, and again after an error; NULL estate until then */
	EState *estate;
	IndexInfo *index_info;
	ExprState *predicate;
	TupleTableSlot *slot;
};

/*
 * Creates the state for rows of "table", which is the index's table or one of
 * its partitions.  All its data is kept in "context", which "def" must outlast.
 */
CheckedKeyState *
checked_key_create_state(const IndexDef *def, Oid table, Oid leaf_index,
						 MemoryContext context)
{
	CheckedKeyState *state = MemoryContextAlloc(context, sizeof(*state));

	*state = (CheckedKeyState){.def = def,
							   .table = table,
							   .leaf_index = leaf_index,
							   .context = context};
	encoding_init(&state->encoder, &def->layout, context);
	return state;
}

/* Prepares the index's expressions and predicate as the executor does. */
static void
prepare_evaluation(CheckedKeyState *state)
{
	MemoryContext caller = MemoryContextSwitchTo(state->context);
	Relation table = table_open(state->table, NoLock);
	Relation index = index_open(state->leaf_index, AccessShareLock);

	state->estate = CreateExecutorState();
	state->index_info = BuildIndexInfo(index);
	state->predicate =
		ExecPrepareQual(state->index_info->ii_Predicate, state->estate);

	/* A copy of the descriptor needs no pin, so the slot needs no cleanup. */
	state->slot = MakeSingleTupleTableSlot(
		CreateTupleDescCopyConstr(RelationGetDescr(table)), &TTSOpsHeapTuple);
	encoding_init(&state->encoder, &state->def->layout, state->context);
	index_close(index, AccessShareLock);
	table_close(table, NoLock);
	MemoryContextSwitchTo(caller);
}

/* True if the leaf entry, which may be a posting list, points to this row. */
static bool
points_to(IndexTuple entry, ItemPointer tid)
{
	if (!BTreeTupleIsPosting(entry))
		return ItemPointerEquals(&entry->t_tid, tid);
	for (int i = 0; i < BTreeTupleGetNPosting(entry); i++)
	{
		if (ItemPointerEquals(BTreeTupleGetPostingN(entry, i), tid))
			return true;
	}
	return false;
}

/*
 * True if the index has an entry with this key for the row at "tid".  Entries
 * are ordered by key and then by TID, so only one leaf can hold it.  An index
 * from before PostgreSQL 12 lacks that order, and there we can miss the entry.
 */
static bool
index_has_entry(Oid index_oid, Key *key, ItemPointer tid)
{
	Relation index = index_open(index_oid, AccessShareLock);
	IndexTuple sought =
		index_form_tuple(RelationGetDescr(index), key->values, key->isnull);
	BTScanInsert scan_key;
	bool found = false;
	Buffer leaf;

	sought->t_tid = *tid;
	scan_key = _bt_mkscankey(index, sought);
	_bt_search(index, NULL, scan_key, &leaf, BT_READ, false);
	if (BufferIsValid(leaf))
	{
		Page page = BufferGetPage(leaf);

		/* The newest entries tend to be last. */
		for (OffsetNumber i = PageGetMaxOffsetNumber(page);
			 !found && i >= P_FIRSTDATAKEY(BTPageGetOpaque(page)); i--)
			found = points_to(entry_at(page, i), tid) &&
					_bt_compare(index, scan_key, page, i) == 0;
		_bt_relbuf(index, leaf);
	}
	index_close(index, AccessShareLock);
	return found;
}

/* The work of checked_key_compute(), which may raise any error */
static KeyOutcome
compute_and_check(CheckedKeyState *state, HeapTuple row, KeyBytes *bytes,
				  bool *complete)
{
	ExprContext *context;
	Key key;

	if (state->estate == NULL)
		prepare_evaluation(state);
	context = GetPerTupleExprContext(state->estate);
	ResetExprContext(context);
	context->ecxt_scantuple = ExecStoreHeapTuple(row, state->slot, false);
	if (!ExecQual(state->predicate, context))
		return KEY_NOT_INDEXED;

	FormIndexDatum(state->index_info, state->slot, state->estate, key.values,
				   key.isnull);
	if (!index_has_entry(state->leaf_index, &key, &row->t_self))
		return KEY_UNKNOWN;

	*complete = true;
	for (int i = 0; i < state->def->layout.column_count; i++)
		*complete &= !key.isnull[i];
	*bytes = encoding_of_key(&state->encoder, &key);
	return KEY_COMPUTED;
}

static bool
has_new_file(Relation relation)
{
	return relation->rd_createSubid != InvalidSubTransactionId ||
		   relation->rd_firstRelfilelocatorSubid != InvalidSubTransactionId;
}

static bool
table_has_new_file(Oid oid)
{
	Relation table = table_open(oid, NoLock);
	bool is_new = has_new_file(table);

	table_close(table, NoLock);
	return is_new;
}

/*
 * Like checked_key_compute(), but runs none of the index's expressions. Returns
 * KEY_UNKNOWN if that is needed.  The key's hash functions must not fail.
 */
KeyOutcome
checked_key_recall(CheckedKeyState *state, HeapTuple row, KeyBytes *bytes,
				   bool *complete)
{
	Relation index = index_open(state->leaf_index, RowExclusiveLock);
	KeyOutcome outcome = KEY_UNKNOWN;
	IndexTuple entry;

	/*
	 * A worker reads all of a new index file after this transaction commits.
	 * If the table's file is old, as in a REINDEX, a gated scan of another
	 * index may use the old bits until then.
	 */
	if (has_new_file(index) && table_has_new_file(state->table))
		outcome = KEY_NOT_INDEXED;
	else if (new_entries_find(index, &row->t_self, &state->cursor, &entry) &&
			 (entry != NULL || !UPDATES_MAY_BE_OVERTAKEN ||
			  !(row->t_data->t_infomask & HEAP_UPDATED)))
	{
		outcome = entry != NULL ? KEY_COMPUTED : KEY_NOT_INDEXED;
		if (entry != NULL)
		{
			*bytes = encoding_of_entry(&state->encoder, entry);
			*complete = !IndexTupleHasNulls(entry);
		}
	}
	index_close(index, RowExclusiveLock);
	return outcome;
}

/*
 * Computes the key that the index has for a row that this transaction wrote.
 * On KEY_COMPUTED, sets *bytes, which last until the next call, and *complete,
 * which is false if any key column is NULL.  Allocates in the current memory
 * context.  Raises no error other than a cancellation.
 */
KeyOutcome
checked_key_compute(CheckedKeyState *state, HeapTuple row, KeyBytes *bytes,
					bool *complete)
{
	MemoryContext caller = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	volatile KeyOutcome outcome = KEY_UNKNOWN;
	ErrorData *volatile error = NULL;

	Assert(relation_is_locked(state->table, RowExclusiveLock));
	Assert(!IsInParallelMode());

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(caller);
	PG_TRY();
	{
		outcome = compute_and_check(state, row, bytes, complete);
		ReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	if (error == NULL)
		return outcome;

	state->estate = NULL;
	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return KEY_UNKNOWN;
}
