/*
 * add_row.c
 *		The trigger's work: adding each new row's key to its table's filters.
 *
 * Every writer needs the right to call feed(), so anyone can, with any
 * arguments.  It acts only on a row that the caller's transaction has written,
 * and in all other cases does nothing and says nothing.
 *
 * It pays no heed to whether the trigger is still in order, or which index the
 * registration means today.  It keeps the registry's promise: bits that were
 * built from an index go on holding every key of that index.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/relation.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "storage/lock.h"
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

typedef struct FilterWriter
{
	Filter *filter;
	Oid index;				 /* that the rest was set up for */
	const RowReader *reader; /* NULL if writes do not reach that index */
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

/* Tells whether a call repeats the last one */
typedef struct AddedRow
{
	Oid table;
	ItemPointerData tid;
	TransactionId transaction;
	CommandId command;
	uint64 generation;
} AddedRow;

/* Any trigger with a WHEN clause may be a filter's: the registry will know. */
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

static bool
is_locked_for_writing(Oid table)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, table);
	for (LOCKMODE mode = RowExclusiveLock; mode <= AccessExclusiveLock; mode++)
	{
		if (LockHeldByMe(&tag, mode, false))
			return true;
	}
	return false;
}

static bool
prepare_state(AddRowState *state, Oid table)
{
	uint64 cache_counter = cache_invalidation_counter;
	List *filters;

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

	/* The bits alone would miss new names that are false positives. */
	*is_new |= complete && reader->def->unique &&
			   !(row->tuple->t_data->t_infomask & HEAP_UPDATED);
	*bytes = encoding_of_key(&writer->evaluator->encoder, &key);
	return true;
}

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

/* Each trigger calls us, and one call feeds all the table's filters. */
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

/* A heap-only update makes no index entry. */
static void
add_to_filters(const AddRowState *state, HeapTuple row, TupleDesc description)
{
	if (HeapTupleIsHeapOnly(row) || is_repeated(row))
		return;
	for (int i = 0; i < state->writer_count; i++)
		filter_add(state->writers[i].filter, key_of_row,
				   &(NewRow){state, &state->writers[i], row, description});
}

static void
fetch_and_add(AddRowState *state, ItemPointer tid)
{
	Relation table = relation_open(state->table, NoLock);
	HeapTupleData row = {.t_self = *tid};
	Buffer buffer;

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

AddRowState *
add_row_create_state(MemoryContext context)
{
	AddRowState *state = MemoryContextAllocZero(context, sizeof(AddRowState));

	state->parent = context;
	return state;
}

/* In PL/pgSQL a site outlives its statement, and serves any role. */
static inline bool
is_prepared(const AddRowState *state, Oid table)
{
	return state->cache_counter == cache_invalidation_counter &&
		   state->table == table && state->role == GetUserId();
}

void
add_row_by_tid(AddRowState *state, Oid table, ItemPointer tid)
{
	/* A row that moves between partitions brings a call with no table. */
	if (!registry_exists() || !OidIsValid(table) || !ItemPointerIsValid(tid))
		return;

	if (is_prepared(state, table) ||
		(is_locked_for_writing(table) && prepare_state(state, table)))
		fetch_and_add(state, tid);
}

/*
 * A slot of this kind holds the very tuple that the heap was given, and the
 * heap has marked it as it marked the copy on the page.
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
