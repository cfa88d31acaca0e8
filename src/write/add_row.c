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
#include "shmem/counters.h"
#include "write/add_row.h"
#include "shmem/filter_access.h"
#include "key/key_eval.h"
#include "metadata/registration.h"

/* How to read an index's columns from the rows of a table or partition */
typedef struct RowReader
{
	IndexShape *shape;
	AttrNumber *numbers;
	KeyMaker *maker; /* NULL if each statement needs its own */
} RowReader;

typedef struct Feeder
{
	Filter *filter;
	Oid index;				 /* that the rest was set up for */
	const RowReader *reader; /* NULL if writes do not reach that index */
	KeyMaker *maker;
} Feeder;

struct FeedSite
{
	MemoryContext parent;
	Oid table;
	Oid role;
	uint64 stamp;
	MemoryContext context;
	BlockNumber known_blocks;
	int feeder_count;
	Feeder *feeders;
};

/* Tells whether a call repeats the last one */
typedef struct FedRow
{
	Oid table;
	ItemPointerData place;
	TransactionId transaction;
	CommandId command;
	uint64 generation;
} FedRow;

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
		filter = palloc0(sizeof(Filter));
		filter->id.database = MyDatabaseId;
		filter->id.trigger =
			registration_root_trigger(triggers->triggers[i].tgoid, NULL, NULL);
		filters = lappend(filters, filter);
	}
	return filters;
}

static KeyMaker *
new_maker(const IndexShape *shape, MemoryContext context)
{
	KeyMaker *maker = MemoryContextAlloc(context, sizeof(KeyMaker));

	key_init(maker, shape, context);
	return maker;
}

static void *
load_reader(Oid table, Oid index, List **relations)
{
	IndexShape *shape = shape_of_index(index);
	RowReader *reader;

	*relations = list_make2_oid(table, index);
	if (shape == NULL || !shape->ready)
		return NULL;
	shape_compile(shape);

	reader = palloc(sizeof(RowReader));
	reader->shape = shape;
	reader->numbers = key_number_columns(shape, table);
	reader->maker = key_calls_nothing(shape)
						? new_maker(shape, CurrentMemoryContext)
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
prepare_site(FeedSite *site, Oid table)
{
	uint64 stamp = cache_stamp;
	List *filters;

	site->stamp = 0;
	filters = cache_fetch(load_filters, table, InvalidOid);
	if (filters == NIL)
		return false;

	site->context = cache_renew_context(site->context, site->parent);
	site->feeder_count = list_length(filters);
	site->feeders = MemoryContextAllocZero(site->context,
										   site->feeder_count * sizeof(Feeder));
	for (int i = 0; i < site->feeder_count; i++)
		site->feeders[i].filter = list_nth(filters, i);
	site->known_blocks = 0;
	site->table = table;
	site->role = GetUserId();
	site->stamp = stamp;
	return true;
}

static void
prepare_feeder(const FeedSite *site, Feeder *feeder, Oid index)
{
	feeder->index = InvalidOid;
	feeder->reader = cache_fetch(load_reader, site->table, index);
	if (feeder->reader != NULL)
		feeder->maker = feeder->reader->maker != NULL
							? feeder->reader->maker
							: new_maker(feeder->reader->shape, site->context);
	feeder->index = index;
}

static void
feed_filter(const FeedSite *site, Feeder *feeder, HeapTuple row,
			TupleDesc description)
{
	Filter *filter = feeder->filter;
	bool is_new = false;
	Key key;

	for (;;)
	{
		const RowReader *reader;
		Oid index;
		bool complete;

		filter_refresh(filter);
		if (!filter_has_bits(filter))
			return;
		index = filter->source.index;
		if (unlikely(feeder->index != index))
			prepare_feeder(site, feeder, index);
		if ((reader = feeder->reader) == NULL)
			return;

		key_set_row(feeder->maker, reader->numbers, row, description);

		/* The key's expressions may fail on a row that the index leaves out. */
		if (!key_is_indexed(feeder->maker))
			return;
		complete = key_make(feeder->maker, &key);

		/* The filter itself takes some new names for old ones. */
		is_new |= complete && reader->shape->unique &&
				  !(row->t_data->t_infomask & HEAP_UPDATED);

		if (filter->source.index == index &&
			filter_add(filter, encoding_of_key(&feeder->maker->encoder, &key),
					   &is_new))
			break;
	}
	if (is_new)
		counters_add_name(filter->slot, MyDatabaseId);
}

static bool
block_exists(FeedSite *site, Relation table, BlockNumber block)
{
	if (block == InvalidBlockNumber)
		return false;
	if (block < site->known_blocks || block == RelationGetTargetBlock(table))
		return true;
	site->known_blocks = RelationGetNumberOfBlocks(table);
	return block < site->known_blocks;
}

/* Each trigger calls us, and one call feeds all the table's filters. */
static bool
is_repeated(HeapTuple row)
{
	static FedRow last;
	FedRow this = {
		row->t_tableOid, row->t_self, HeapTupleHeaderGetRawXmin(row->t_data),
		HeapTupleHeaderGetRawCommandId(row->t_data), registry_generation()};

	if (this.table == last.table &&
		ItemPointerEquals(&this.place, &last.place) &&
		this.transaction == last.transaction && this.command == last.command &&
		this.generation == last.generation)
		return true;
	last = this;
	return false;
}

/* A heap-only update makes no index entry. */
static void
feed_filters(const FeedSite *site, HeapTuple row, TupleDesc description)
{
	if (HeapTupleIsHeapOnly(row) || is_repeated(row))
		return;
	for (int i = 0; i < site->feeder_count; i++)
		feed_filter(site, &site->feeders[i], row, description);
}

static void
fetch_and_feed(FeedSite *site, ItemPointer place)
{
	Relation table = relation_open(site->table, NoLock);
	HeapTupleData row = {.t_self = *place};
	Buffer buffer;

	if (block_exists(site, table, ItemPointerGetBlockNumber(place)) &&
		heap_fetch(table, SnapshotAny, &row, &buffer, false))
	{
		if (TransactionIdIsCurrentTransactionId(
				HeapTupleHeaderGetRawXmin(row.t_data)))
			feed_filters(site, &row, RelationGetDescr(table));
		ReleaseBuffer(buffer);
	}
	relation_close(table, NoLock);
}

FeedSite *
feed_make_site(MemoryContext context)
{
	FeedSite *site = MemoryContextAllocZero(context, sizeof(FeedSite));

	site->parent = context;
	return site;
}

/* In PL/pgSQL a site outlives its statement, and serves any role. */
static inline bool
is_prepared(const FeedSite *site, Oid table)
{
	return site->stamp == cache_stamp && site->table == table &&
		   site->role == GetUserId();
}

void
feed_row_at(FeedSite *site, Oid table, ItemPointer place)
{
	/* A row that moves between partitions brings a call with no table. */
	if (!registry_exists() || !OidIsValid(table) || !ItemPointerIsValid(place))
		return;

	if (is_prepared(site, table) ||
		(is_locked_for_writing(table) && prepare_site(site, table)))
		fetch_and_feed(site, place);
}

/*
 * A slot of this kind holds the very tuple that the heap was given, and the
 * heap has marked it as it marked the copy on the page.
 */
void
feed_slot(FeedSite *site, TupleTableSlot *slot)
{
	if (!TTS_IS_BUFFERTUPLE(slot))
		feed_row_at(site, slot->tts_tableOid, &slot->tts_tid);
	else if (is_prepared(site, slot->tts_tableOid) ||
			 prepare_site(site, slot->tts_tableOid))
		feed_filters(site, ExecFetchSlotHeapTuple(slot, false, NULL),
					 slot->tts_tupleDescriptor);
}
