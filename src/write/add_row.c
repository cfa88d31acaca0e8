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
 * index go on holding every key of that index.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relation.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/backend_cache.h"
#include "base/compat.h"
#include "key/index_compile.h"
#include "key/key_eval.h"
#include "metadata/trigger_def.h"
#include "shmem/filter_access.h"
#include "write/add_row.h"

/* How to read an index's columns from the rows of a table or partition */
typedef struct RowReader
{
	IndexDef *def;
	AttrNumber *numbers;
	KeyEvaluator *evaluator; /* NULL if each statement needs its own */
} RowReader;

/* What is needed to add a table's rows to one filter */
typedef struct FilterWriter
{
	Filter *filter;
	Oid index;				 /* the index that the fields below are for */
	const RowReader *reader; /* NULL if the index takes no inserts */
	KeyEvaluator *evaluator;
} FilterWriter;

struct AddRowState
{
	MemoryContext parent;
	Oid table;
	Oid role;
	uint64 cache_counter;
	MemoryContext context;
	BlockNumber known_blocks;
	int writer_count;
	FilterWriter *writers;
};

/* A row that is being added to one filter */
typedef struct NewRow
{
	const AddRowState *state;
	FilterWriter *writer;
	HeapTuple tuple;
	TupleDesc description;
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

/*
 * A CacheLoader for a list of handles, one for each trigger with a WHEN clause.
 * Any such trigger may be a filter's; the handles of the others find no slot.
 */
static void *
load_filters(Oid table, Oid unused, List **relations)
{
	Relation relation = try_relation_open(table, NoLock);
	TriggerDesc *triggers = NULL;
	List *filters = NIL;

	*relations = list_make1_oid(table);
	if (relation == NULL)
		return NIL;
	if (relation->rd_tableam == GetHeapamTableAmRoutine())
		triggers = CopyTriggerDesc(relation->trigdesc);
	relation_close(relation, NoLock);
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		Filter *filter;

		if (triggers->triggers[i].tgqual == NULL)
			continue;
		filter = palloc(sizeof(Filter));
		filter_init(filter,
					(FilterId){MyDatabaseId,
							   trigger_def_root(triggers->triggers[i].tgoid,
												NULL, NULL)});
		filters = lappend(filters, filter);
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
	index_def_compile(def);

	reader = palloc(sizeof(RowReader));
	reader->def = def;
	reader->numbers = key_number_columns(def, table);
	reader->evaluator = key_calls_nothing(def)
							? new_evaluator(def, CurrentMemoryContext)
							: NULL;
	return reader;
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

	state->context = cache_renew_context(state->context, state->parent);
	state->writer_count = list_length(filters);
	state->writers = MemoryContextAllocZero(
		state->context, state->writer_count * sizeof(FilterWriter));
	for (int i = 0; i < state->writer_count; i++)
		state->writers[i].filter = list_nth(filters, i);
	state->known_blocks = 0;
	state->table = table;
	state->role = GetUserId();
	state->cache_counter = cache_counter;
	return true;
}

/* Sets up a writer to compute the keys of this index. */
static void
prepare_writer(const AddRowState *state, FilterWriter *writer, Oid index)
{
	writer->index = InvalidOid;
	writer->reader = cache_fetch(load_reader, state->table, index);
	if (writer->reader != NULL)
		writer->evaluator =
			writer->reader->evaluator != NULL
				? writer->reader->evaluator
				: new_evaluator(writer->reader->def, state->context);
	writer->index = index;
}

/* A KeySupplier that computes the key from a NewRow */
static pg_attribute_always_inline bool
key_of_row(void *arg, Oid index, KeyBytes *bytes, bool *is_new)
{
	const NewRow *row = arg;
	FilterWriter *writer = row->writer;
	const RowReader *reader;
	bool complete;
	Key key;

	if (unlikely(writer->index != index))
		prepare_writer(row->state, writer, index);
	if ((reader = writer->reader) == NULL)
		return false;

	key_set_row(writer->evaluator, reader->numbers, row->tuple,
				row->description);

	/* The key's expressions may fail on a row that the index leaves out. */
	if (!key_is_indexed(writer->evaluator))
		return false;
	complete = key_compute(writer->evaluator, &key);

	/*
	 * A key that is inserted into a unique index counts as new.  Going by the
	 * bits alone would miss the new keys that are false positives.
	 */
	*is_new |= complete && reader->def->unique &&
			   !(row->tuple->t_data->t_infomask & HEAP_UPDATED);
	*bytes = encoding_of_key(&writer->evaluator->encoder, &key);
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

/*
 * True if the previous call was for the same row version and generation.  Each
 * filter's trigger calls us, but the first call adds the row to all of them.
 */
static bool
is_repeated(HeapTuple row)
{
	static AddedRow last;
	AddedRow this = {
		row->t_tableOid, row->t_self, HeapTupleHeaderGetRawXmin(row->t_data),
		HeapTupleHeaderGetRawCommandId(row->t_data), registry_generation()};

	if (this.table == last.table && ItemPointerEquals(&this.tid, &last.tid) &&
		this.transaction == last.transaction && this.command == last.command &&
		this.generation == last.generation)
		return true;
	last = this;
	return false;
}

/*
 * Adds a row to all its table's filters, unless it is a heap-only tuple, which
 * has no index entries of its own.
 */
static void
add_to_filters(const AddRowState *state, HeapTuple row, TupleDesc description)
{
	if (HeapTupleIsHeapOnly(row) || is_repeated(row))
		return;
	for (int i = 0; i < state->writer_count; i++)
		filter_add(state->writers[i].filter, key_of_row,
				   &(NewRow){state, &state->writers[i], row, description});
}

/* Adds the row at "tid", if there is one and this transaction wrote it. */
static void
fetch_and_add(AddRowState *state, ItemPointer tid)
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
			add_to_filters(state, &row, RelationGetDescr(table));
		ReleaseBuffer(buffer);
	}
	relation_close(table, NoLock);
}

/* Creates the state of one call site, which keeps all its data in "context". */
AddRowState *
add_row_create_state(MemoryContext context)
{
	AddRowState *state = MemoryContextAllocZero(context, sizeof(AddRowState));

	state->parent = context;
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
 * the table, and wrote the row.  Allocates in the current memory context.
 */
void
add_row_by_tid(AddRowState *state, Oid table, ItemPointer tid)
{
	/* When a row moves between partitions, we are also called with no table. */
	if (!registry_exists() || !OidIsValid(table) || !ItemPointerIsValid(tid))
		return;

	if (is_prepared(state, table) ||
		(relation_is_locked(table, RowExclusiveLock) &&
		 prepare_state(state, table)))
		fetch_and_add(state, tid);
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
add_row_from_slot(AddRowState *state, TupleTableSlot *slot)
{
	if (!TTS_IS_BUFFERTUPLE(slot))
		add_row_by_tid(state, slot->tts_tableOid, &slot->tts_tid);
	else if (is_prepared(state, slot->tts_tableOid) ||
			 prepare_state(state, slot->tts_tableOid))
		add_to_filters(state, ExecFetchSlotHeapTuple(slot, false, NULL),
					   slot->tts_tupleDescriptor);
}
