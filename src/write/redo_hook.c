/*
 * redo_hook.c
 *		Feeding filters from WAL replay, where no trigger fires.
 *
 * PostgreSQL has no hook for this, so we wrap the redo functions in RmgrTable.
 * It does not promise that this works, nor to keep the B-tree's records as they
 * are.  All that we assume of either is in this file.
 *
 * A key is added after its record has been replayed, just as the trigger adds
 * it after its index entry is made, and long before its commit is replayed.
 * Keys are taken from the record alone.  We write no WAL, read no buffer and
 * have no catalog, and an error here only costs the filter.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "commands/dbcommands_xlog.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "utils/memutils.h"

#include "base/settings.h"
#include "shmem/counters.h"
#include "shmem/filter_access.h"
#include "shmem/replay_map.h"
#include "shmem/worker_queue.h"
#include "write/redo_hook.h"
#include "write/wal_decode.h"

/* A key of the record that is being replayed, and a filter that needs it */
typedef struct NewKey
{
	Filter *filter;
	KeyBytes bytes;
} NewKey;

static NewKey *new_keys; /* at most one for each slot */
static int new_key_count;

static MemoryContext record_context;
static void (*next_btree_redo)(XLogReaderState *record);
static void (*next_database_redo)(XLogReaderState *record);

static void
read_key_or_invalidate(ReplayFilter match, XLogReaderState *record)
{
	MemoryContext caller = MemoryContextSwitchTo(record_context);
	uint32 holdoffs = InterruptHoldoffCount;

	PG_TRY();
	{
		KeyEncoder encoder;
		KeyBytes bytes;

		encoding_init(&encoder, match.layout, record_context);
		bytes = encoding_of_entry(&encoder, wal_new_entry(record));
		new_keys[new_key_count++] = (NewKey){match.filter, bytes};
	}
	PG_CATCH();
	{
		InterruptHoldoffCount = holdoffs;
		FlushErrorState();
		registry_invalidate(filter_id(match.filter));
		worker_queue_request(filter_id(match.filter).database);
		ereport(
			LOG,
			errmsg(
				"username_bloom could not read a key in WAL replay, and will rebuild the filter"));
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
}

/* Sets new_keys: the record's key, once for each filter that needs it. */
static void
read_new_keys(XLogReaderState *record)
{
	const ReplayFilter *matches;
	int count =
		replay_map_find(&XLogRecGetBlock(record, 0)->rlocator, &matches);

	new_key_count = 0;
	for (int i = 0; i < count; i++)
		read_key_or_invalidate(matches[i], record);
}

/*
 * A prefetch still waits for its address to be translated.  Replay is about to
 * wait so for the index page's buffer, and side by side the waits cost one.
 */
static void
prefetch_key(const NewKey *key, XLogReaderState *record)
{
	FilterHint hint = filter_hint(key->filter);
	Buffer page = XLogRecGetBlock(record, 0)->prefetch_buffer;

	if (!filter_hint_is_set(&hint))
		return;
	filter_prefetch(&hint, key->bytes);
	if (page != InvalidBuffer)
	{
		__builtin_prefetch(GetBufferDescriptor(page - 1));
		__builtin_prefetch(BufferGetBlock(page));
	}
}

/* A KeySupplier for a NewKey.  A key of another index only sets spare bits. */
static bool
key_of_record(void *arg, Oid index, KeyBytes *bytes, bool *is_new)
{
	*bytes = ((const NewKey *) arg)->bytes;
	return true;
}

static void
redo_btree(XLogReaderState *record)
{
	if (!wal_has_new_key(record))
	{
		next_btree_redo(record);
		return;
	}

	/* The filter's cache line arrives while the record is replayed. */
	read_new_keys(record);
	for (int i = 0; i < new_key_count; i++)
		prefetch_key(&new_keys[i], record);
	next_btree_redo(record);

	/* A build that is published after this check will find the entry itself. */
	if (unlikely(!replay_map_is_current()))
		read_new_keys(record);
	for (int i = 0; i < new_key_count; i++)
	{
		/* No transaction ends in this process, to flush the count of names. */
		if (filter_add(new_keys[i].filter, key_of_record, &new_keys[i]))
			counters_flush();
	}
	MemoryContextReset(record_context);
}

/* Every kind of record starts with the OID that it creates or drops. */
static void
redo_database(XLogReaderState *record)
{
	next_database_redo(record);
	registry_forget_database(
		((xl_dbase_drop_rec *) XLogRecGetData(record))->db_id);
}

/* Memory is set aside now, when failing to get it does no harm. */
void
redo_hook_init(void)
{
	if (!replay_map_is_enabled())
		return;

	new_keys = MemoryContextAlloc(TopMemoryContext,
								  setting_max_filters * sizeof(NewKey));
	record_context = AllocSetContextCreate(
		TopMemoryContext, "username_bloom replay", ALLOCSET_DEFAULT_SIZES);

	next_btree_redo = RmgrTable[RM_BTREE_ID].rm_redo;
	RmgrTable[RM_BTREE_ID].rm_redo = redo_btree;
	next_database_redo = RmgrTable[RM_DBASE_ID].rm_redo;
	RmgrTable[RM_DBASE_ID].rm_redo = redo_database;
}
