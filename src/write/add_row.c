/*
 * add_row.c
 *		The trigger's work: adding each new row's key to its table's filters.
 *
 * Every role that writes needs EXECUTE on the SQL function feed(), so anyone
 * can call it, with any arguments.  It acts only on a row that the caller's
 * transaction has written, and otherwise silently does nothing.
 *
 * It does not check whether the trigger is still intact, or which index its
 * arguments name now.  It maintains one invariant: bits that were built from an
 * index go on holding every key of that index.  Where it cannot be sure of a
 * key, it invalidates the filter and lets the write pass.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_am_d.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/backend_cache.h"
#include "base/catalog.h"
#include "base/compat.h"
#include "key/expr_calls.h"
#include "key/index_compile.h"
#include "key/key_eval.h"
#include "metadata/index_tree.h"
#include "metadata/trigger_def.h"
#include "shmem/filter_access.h"
#include "shmem/worker_queue.h"
#include "write/add_row.h"
#include "write/checked_key.h"
#include "write/row_counts.h"

/* How to read an index's columns from the rows of a table or partition */
typedef struct RowReader
{
	IndexDef *def;
	bool needs_check;		 /* user-defined code runs: see checked_key.c */
	bool has_user_predicate; /* the predicate is among that code */

	Oid leaf_index; /* set if needs_check is */

	/* Set unless needs_check is */
	AttrNumber *numbers;
	KeyEvaluator *evaluator; /* NULL if each statement needs its own */
} RowReader;

/* What is needed to add a table's rows to one filter */
typedef struct FilterWriter
{
	Filter *filter;
	Oid index;				  /* the index that the fields below are for */
	const RowReader *reader;  /* NULL if the index takes no inserts */
	KeyEvaluator *evaluator;  /* unless reader->needs_check */
	CheckedKeyState *checked; /* if reader->needs_check */
} FilterWriter;

/*
 * Each statement allocates this, so it is one small chunk.  A single-row INSERT
 * nearly fills its executor's first memory block, and a second costs a
 * malloc().
 */
struct AddRowState
{
	uint64 cache_counter;
	MemoryContext context;
	FilterWriter *writers;
	RowCount *count;
	int writer_count;
	Oid table;
	Oid role;
	BlockNumber known_blocks;

	/* As of the state's creation, and whether any row since has seen others */
	Oid first_role;
	bool settings_changed;
	char first_search_path[FLEXIBLE_ARRAY_MEMBER];
};

/* A row that is being added to one filter */
typedef struct NewRow
{
	AddRowState *state;
	FilterWriter *writer;
	HeapTuple tuple;
	TupleDesc description;
	bool repeated; /* an earlier call has finished with this row */
} NewRow;

/* Identifies the last row added, to detect a repeated call */
typedef struct AddedRow
{
	Oid table;
	ItemPointerData tid;
	TransactionId transaction;
	CommandId command;
	uint64 generation;
} AddedRow;

/* A CacheLoader for a list of handles, one for each of the table's filters */
static void *
load_filters(Oid table, Oid unused, List **relations)
{
	List *filters = NIL;
	ListCell *cell;

	*relations = list_make1_oid(table);
	foreach (cell, relation_row(table).relam == HEAP_TABLE_AM_OID
					   ? trigger_def_list_roots(table)
					   : NIL)
	{
		filters = lappend(filters, palloc(sizeof(Filter)));
		filter_init(llast(filters), (FilterId){MyDatabaseId, lfirst_oid(cell)});
	}
	return filters;
}

static KeyEvaluator *
new_evaluator(const IndexDef *def, MemoryContext context)
{
	KeyEvaluator *evaluator = MemoryContextAlloc(context, sizeof(KeyEvaluator));

	key_init(evaluator, def, context);
	return evaluator;
}

/*
 * A CacheLoader for a RowReader; NULL if the index is gone or not indisready.
 */
static void *
load_reader(Oid table, Oid index, List **relations)
{
	IndexDef *def = index_def_load(index);
	RowReader *reader;

	*relations = list_make2_oid(table, index);
	if (def == NULL || !def->ready)
		return NULL;

	reader = palloc0(sizeof(RowReader));
	reader->def = def;
	reader->has_user_predicate = !expr_is_built_in((Node *) def->predicate);
	reader->needs_check = def->unsupported != NULL ||
						  !index_def_is_built_in(def) ||
						  def->hashing_may_run_query;
	if (reader->needs_check)
	{
		reader->leaf_index = index_tree_find_index(table, index);
		*relations = lappend_oid(*relations, reader->leaf_index);
		return reader;
	}

	index_def_compile(def);
	reader->numbers = key_number_columns(def, table);
	reader->evaluator = key_calls_nothing(def)
							? new_evaluator(def, CurrentMemoryContext)
							: NULL;
	return reader;
}

/* The same for the index's own table */
static void *
load_root_reader(Oid index, Oid unused, List **relations)
{
	return load_reader(IndexGetRelation(index, true), index, relations);
}

/* True if a reader that needs no check can read rows of this type. */
static bool
reader_fits(const RowReader *reader, TupleDesc description)
{
	for (int i = 0; i < reader->def->column_count; i++)
	{
		AttrNumber number = reader->numbers[i];

		if (number < 1 || number > description->natts ||
			namestrcmp(&TupleDescAttr(description, number - 1)->attname,
					   reader->def->columns[i].name) != 0)
			return false;
	}
	return true;
}

/*
 * Returns the reader of a table's rows, or NULL if the index takes no inserts.
 * Most partitions can share their root's, which saves a backend much memory,
 * and each statement several cache misses.
 */
static const RowReader *
find_reader(Oid table, TupleDesc description, Oid index)
{
	const RowReader *root = cache_fetch(load_root_reader, index, InvalidOid);

	if (root == NULL || root->def->table == table ||
		(!root->needs_check && reader_fits(root, description)))
		return root;
	return cache_fetch(load_reader, table, index);
}

/* Sets up "state" for a table.  Returns false if it can have no filters. */
static bool
prepare_state(AddRowState *state, Oid table)
{
	uint64 cache_counter = cache_invalidation_counter;
	List *filters;

	Assert(relation_is_locked(table, RowExclusiveLock));
	state->cache_counter = 0;
	filters = cache_fetch(load_filters, table, InvalidOid);
	if (filters == NIL)
		return false;

	state->context =
		cache_renew_context(state->context, GetMemoryChunkContext(state));
	state->writer_count = list_length(filters);
	state->writers = MemoryContextAllocZero(
		state->context, state->writer_count * sizeof(FilterWriter));
	for (int i = 0; i < state->writer_count; i++)
		state->writers[i].filter = list_nth(filters, i);
	state->count = row_count_of(table);
	state->known_blocks = 0;
	state->table = table;
	state->role = GetUserId();
	state->cache_counter = cache_counter;
	return true;
}

/* Sets up a writer to compute the keys of this index. */
static void
prepare_writer(const AddRowState *state, FilterWriter *writer,
			   TupleDesc description, Oid index)
{
	writer->index = InvalidOid;
	writer->reader = find_reader(state->table, description, index);
	if (writer->reader != NULL && writer->reader->needs_check)
		writer->checked = checked_key_create_state(
			writer->reader->def, state->table, writer->reader->leaf_index,
			state->context);
	else if (writer->reader != NULL)
		writer->evaluator =
			writer->reader->evaluator != NULL
				? writer->reader->evaluator
				: new_evaluator(writer->reader->def, state->context);
	writer->index = index;
}

/* Computes the key of an index that calls only built-in functions. */
static pg_attribute_always_inline KeyOutcome
compute_built_in(const NewRow *row, KeyBytes *bytes, bool *complete)
{
	KeyEvaluator *evaluator = row->writer->evaluator;
	Key key;

	key_set_row(evaluator, row->writer->reader->numbers, row->tuple,
				row->description);

	/* The key's expressions may fail on a row that the index leaves out. */
	if (!key_is_indexed(evaluator))
		return KEY_NOT_INDEXED;
	*complete = key_compute(evaluator, &key);
	*bytes = encoding_of_key(&evaluator->encoder, &key);
	return KEY_COMPUTED;
}

/*
 * Computes the key of any other index.  The index can confirm a key, but not
 * that the row has no entry.  So a user-defined predicate's "no" is believed
 * only while the role and search_path have never changed: the executor keeps
 * the plans that it made for an earlier row.
 */
static KeyOutcome
compute_checked(const NewRow *row, KeyBytes *bytes, bool *complete)
{
	const RowReader *reader = row->writer->reader;
	AddRowState *state = row->state;
	KeyOutcome outcome;

	if (reader->def->unsupported != NULL || !OidIsValid(reader->leaf_index))
		return KEY_UNKNOWN;
	if (reader->has_user_predicate &&
		(state->first_role != GetUserId() ||
		 strcmp(state->first_search_path, namespace_search_path) != 0))
		state->settings_changed = true;
	if (!reader->def->hashing_may_run_query &&
		(outcome = checked_key_recall(row->writer->checked, row->tuple, bytes,
									  complete)) != KEY_UNKNOWN)
		return outcome;
	outcome =
		checked_key_compute(row->writer->checked, row->tuple, bytes, complete);
	if (outcome == KEY_NOT_INDEXED && reader->has_user_predicate &&
		state->settings_changed)
		return KEY_UNKNOWN;
	return outcome;
}

/* Invalidates a filter that cannot get a row's key, and asks for a new one. */
static void
invalidate_filter(const FilterWriter *writer)
{
	registry_invalidate(filter_id(writer->filter));
	worker_queue_request(MyDatabaseId);
	ereport(
		LOG,
		errmsg("username_bloom invalidated the filter of index \"%s\"",
			   writer->reader->def->name),
		errdetail(
			"A new row's key could not be computed as it was for the index, or hashed as it was for the filter."),
		errhidestmt(true));
}

/* A KeySupplier that computes the key from a NewRow */
static pg_attribute_always_inline bool
key_of_row(void *arg, Oid index, KeyBytes *bytes, bool *is_new)
{
	const NewRow *row = arg;
	FilterWriter *writer = row->writer;
	const RowReader *reader;
	bool complete = false;
	KeyOutcome outcome;

	if (unlikely(writer->index != index))
		prepare_writer(row->state, writer, row->description, index);
	if ((reader = writer->reader) == NULL)
		return false;

	/*
	 * The earlier call may have been a user's own: before the index had the
	 * entry, or under a search_path that made a user-defined predicate false.
	 */
	if (row->repeated && !reader->needs_check)
		return false;

	outcome = likely(!reader->needs_check)
				  ? compute_built_in(row, bytes, &complete)
				  : compute_checked(row, bytes, &complete);
	if (outcome == KEY_NOT_INDEXED)
		return false;
	if (unlikely(outcome == KEY_UNKNOWN ||
				 !filter_has_encoding(writer->filter, reader->def->encoding)))
	{
		invalidate_filter(writer);
		return false;
	}

	/*
	 * A key that is inserted into a unique index counts as new.  Going by the
	 * bits alone would miss the new keys that are false positives.
	 */
	*is_new |= complete && reader->def->unique && !row->repeated &&
			   !(row->tuple->t_data->t_infomask & HEAP_UPDATED);
	return true;
}

/* True if the table has this block.  Measures the table only if it must. */
static bool
block_exists(AddRowState *state, Relation table, BlockNumber block)
{
	if (block == InvalidBlockNumber)
		return false;
	if (block < state->known_blocks || block == RelationGetTargetBlock(table))
		return true;
	state->known_blocks = RelationGetNumberOfBlocks(table);
	return block < state->known_blocks;
}

static inline bool
is_same_row(AddedRow *a, AddedRow *b)
{
	return a->table == b->table && ItemPointerEquals(&a->tid, &b->tid) &&
		   a->transaction == b->transaction && a->command == b->command &&
		   a->generation == b->generation;
}

/*
 * Adds a row to all its table's filters, unless it is a heap-only tuple, which
 * has no index entries of its own.
 *
 * Each filter's trigger calls us, but the first call does the work of all.  A
 * call counts only once it has finished: its caller may catch an error.
 */
static void
add_to_filters(AddRowState *state, HeapTuple row, TupleDesc description,
			   Claim *claim)
{
	static AddedRow last;
	AddedRow this = {
		row->t_tableOid, row->t_self, HeapTupleHeaderGetRawXmin(row->t_data),
		HeapTupleHeaderGetRawCommandId(row->t_data), registry_generation()};
	bool repeated = is_same_row(&this, &last);

	for (int i = 0; i < state->writer_count && !HeapTupleIsHeapOnly(row); i++)
		filter_add(
			state->writers[i].filter, state->table, key_of_row,
			&(NewRow){state, &state->writers[i], row, description, repeated},
			claim);
	row_count_add(state->count, row);
	last = this;
}

/* Adds the row at "tid", if there is one and this transaction wrote it. */
static void
fetch_and_add(AddRowState *state, ItemPointer tid, Claim *claim)
{
	Relation table = relation_open(state->table, NoLock);
	HeapTupleData row = {.t_self = *tid};
	Buffer buffer;

	Assert(relation_is_locked(state->table, RowExclusiveLock));
	if (block_exists(state, table, ItemPointerGetBlockNumber(tid)) &&
		heap_fetch(table, SnapshotAny, &row, &buffer, false))
	{
		if (TransactionIdIsCurrentTransactionId(
				HeapTupleHeaderGetRawXmin(row.t_data)))
			add_to_filters(state, &row, RelationGetDescr(table), claim);
		ReleaseBuffer(buffer);
	}
	relation_close(table, NoLock);
}

/* Creates the state of one call site, which keeps all its data in "context". */
AddRowState *
add_row_create_state(MemoryContext context)
{
	size_t path_size = strlen(namespace_search_path) + 1;
	AddRowState *state = MemoryContextAllocZero(
		context, offsetof(AddRowState, first_search_path) + path_size);

	state->first_role = GetUserId();
	memcpy(state->first_search_path, namespace_search_path, path_size);
	return state;
}

/*
 * True if "state" is still valid for this table.  In PL/pgSQL a call site
 * outlives its statement, and may be run by different roles.
 */
static inline bool
is_prepared(const AddRowState *state, Oid table)
{
	return state->cache_counter == cache_invalidation_counter &&
		   state->table == table && state->role == GetUserId();
}

/*
 * Adds the row at "tid" to its table's filters.  Safe with any arguments: it
 * does nothing unless this transaction holds RowExclusiveLock or stronger on
 * the table, and wrote the row.  "claim" may be NULL.  Allocates in the current
 * memory context.
 */
void
add_row_by_tid(AddRowState *state, Oid table, ItemPointer tid, Claim *claim)
{
	int hold;

	/* When a row moves between partitions, we are also called with no table. */
	if (!registry_exists() || !OidIsValid(table) || !ItemPointerIsValid(tid))
		return;

	/* No row is written in parallel mode, so the caller is not the trigger. */
	if (IsInParallelMode())
		return;

	hold = cache_hold();
	if (is_prepared(state, table) ||
		(relation_is_locked(table, RowExclusiveLock) &&
		 prepare_state(state, table)))
		fetch_and_add(state, tid, claim);
	cache_release(hold);
}

/* Adds a row that needs no fetching, as the executor has just written it. */
static void
add_written_row(AddRowState *state, HeapTuple row, const TupleTableSlot *slot,
				Claim *claim)
{
	int hold = cache_hold();

	if (is_prepared(state, slot->tts_tableOid) ||
		prepare_state(state, slot->tts_tableOid))
		add_to_filters(state, row, slot->tts_tupleDescriptor, claim);
	cache_release(hold);
}

/*
 * Adds the row that the executor has just written and indexed to its table's
 * filters.  Allocates in the current memory context.
 *
 * A buffer heap tuple slot holds the very tuple that was passed to the heap,
 * which set its header as it set that of the copy on the page.  So the row need
 * not be fetched.
 */
void
add_row_from_slot(AddRowState *state, TupleTableSlot *slot, Claim *claim)
{
	if (TTS_IS_BUFFERTUPLE(slot))
		add_written_row(state, ExecFetchSlotHeapTuple(slot, false, NULL), slot,
						claim);
	else
		add_row_by_tid(state, slot->tts_tableOid, &slot->tts_tid, claim);
}

/*
 * The same for a row that this command has inserted, and so not updated.  Its
 * header is then known, even if the slot is a partitioned table's and has none.
 */
void
add_row_inserted(AddRowState *state, TupleTableSlot *slot, CommandId command,
				 Claim *claim)
{
	HeapTuple row;

	if (!TTS_IS_VIRTUAL(slot))
	{
		add_row_from_slot(state, slot, claim);
		return;
	}
	row = ExecCopySlotHeapTuple(slot);

	/* Some releases take a header without a t_ctid for a composite datum's. */
	row->t_self = row->t_data->t_ctid = slot->tts_tid;
	row->t_tableOid = slot->tts_tableOid;
	HeapTupleHeaderSetXmin(row->t_data, GetCurrentTransactionId());
	HeapTupleHeaderSetCmin(row->t_data, command);
	add_written_row(state, row, slot, claim);
}
