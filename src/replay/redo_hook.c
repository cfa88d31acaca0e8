/*
 * redo_hook.c
 *		Adding keys to filters in WAL replay, where no trigger fires.
 *
 * PostgreSQL has no hook for this, so we wrap the redo functions in RmgrTable.
 * It does not promise that this works; see REPLAY_IS_TESTED in compat.h.  What
 * we assume about the B-tree's records is in wal_decode.c.
 *
 * A key is added after its record has been replayed, just as the trigger adds
 * it after its index entry is made, and before its commit is replayed.  Keys
 * are taken from the record alone.  We write no WAL, read no buffer and use no
 * catalog, and an error here only invalidates the filter.
 */
#include "postgres.h"

#include "access/xlog_internal.h"
#include "commands/dbcommands_xlog.h"
#include "miscadmin.h"
#include "storage/buf_internals.h"
#include "utils/memutils.h"

#include "base/pause_point.h"
#include "base/settings.h"
#include "replay/redo_hook.h"
#include "replay/wal_decode.h"
#include "shmem/counters.h"
#include "shmem/filter_access.h"
#include "shmem/replay_map.h"
#include "shmem/worker_queue.h"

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

/*
 * Appends the record's key to new_keys.  An error must not stop recovery, so it
 * is caught, and the filter is invalidated instead.
 */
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
 * Prefetches the key's filter block, and the index page's buffer.  Even a
 * prefetch stalls on a TLB miss.  Redo is about to incur one for the buffer
 * anyway, and when they are issued together the misses overlap.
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

/*
 * A KeySupplier for a NewKey.  It ignores "index": if the filter is for another
 * index by now, the extra key can only cause a false positive.
 */
static bool
key_of_record(void *arg, Oid index, KeyBytes *bytes, bool *is_new)
{
	*bytes = ((const NewKey *) arg)->bytes;
	return true;
}

/* Replays a B-tree record, and adds its new key, if any, to the filters. */
static void
redo_btree(XLogReaderState *record)
{
	Assert(AmStartupProcess() || !IsUnderPostmaster);
	if (!wal_has_new_key(record))
	{
		next_btree_redo(record);
		return;
	}

	/* The filter's cache line arrives while the record is replayed. */
	read_new_keys(record);
	for (int i = 0; i < new_key_count; i++)
		prefetch_key(&new_keys[i], record);
	PAUSE_POINT("redo-inserts-entry");
	next_btree_redo(record);

	/* A build that is published after this check will find the entry itself. */
	if (unlikely(!replay_map_is_current()))
		read_new_keys(record);
	for (int i = 0; i < new_key_count; i++)
	{
		/*
		 * A standby has no locator, so the table does not matter.  Flush now:
		 * the startup process has no transaction end to do it.
		 */
		if (filter_add(new_keys[i].filter, InvalidOid, key_of_record,
					   &new_keys[i], NULL))
			counters_flush();
	}
	MemoryContextReset(record_context);
}

/*
 * Replays the creation or drop of a database, and removes any filters with its
 * OID.  Every kind of database record starts with that OID.
 */
static void
redo_database(XLogReaderState *record)
{
	next_database_redo(record);
	registry_forget_database(
		((xl_dbase_drop_rec *) XLogRecGetData(record))->db_id);
}

/*
 * Wraps the redo functions, if filters are kept on a standby.  Call while the
 * library is being preloaded.  Memory is allocated now, because failing to get
 * it during redo would be fatal.
 */
void
redo_hook_init(void)
{
	Assert(process_shared_preload_libraries_in_progress);
	if (!replay_map_is_enabled())
		return;

	replay_map_init();
	new_keys = MemoryContextAlloc(TopMemoryContext,
								  setting_max_filters * sizeof(NewKey));
	record_context = AllocSetContextCreate(
		TopMemoryContext, "username_bloom replay", ALLOCSET_DEFAULT_SIZES);

	next_btree_redo = RmgrTable[RM_BTREE_ID].rm_redo;
	RmgrTable[RM_BTREE_ID].rm_redo = redo_btree;
	next_database_redo = RmgrTable[RM_DBASE_ID].rm_redo;
	RmgrTable[RM_DBASE_ID].rm_redo = redo_database;
}
