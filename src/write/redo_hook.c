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
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/settings.h"
#include "metadata/index_tree.h"
#include "shmem/counters.h"
#include "shmem/filter_access.h"
#include "shmem/worker_queue.h"
#include "write/redo_hook.h"
#include "write/wal_decode.h"

#define LOCK_NAME "username_bloom_standby"
#define MAX_FILES 8192

typedef struct FollowedFile
{
	RelFileLocator file;
	int slot;
} FollowedFile;

typedef struct FollowedFilter
{
	FilterId id;
	KeyLayout layout;
} FollowedFilter;

typedef struct Followed
{
	LWLock *lock;
	int file_count;
	FollowedFile files[MAX_FILES];				   /* ordered by relNumber */
	FollowedFilter filters[FLEXIBLE_ARRAY_MEMBER]; /* by slot */
} Followed;

/* A key of the record that is being replayed, and a filter that needs it */
typedef struct NewKey
{
	Filter *filter;
	KeyBytes bytes;
} NewKey;

static Followed *shared;

/* The startup process's copies, made whenever the generation has moved */
static Followed *followed;
static uint64 followed_generation;
static Filter *filters;

static NewKey *new_keys; /* at most one for each slot */
static int new_key_count;

static MemoryContext record_context;
static void (*next_btree_redo)(XLogReaderState *record);
static void (*next_database_redo)(XLogReaderState *record);

static inline bool
is_enabled(void)
{
	return setting_standby && REPLAY_IS_TESTED;
}

static Size
followed_size(void)
{
	return offsetof(Followed, filters) +
		   setting_max_filters * sizeof(FollowedFilter);
}

void
standby_shmem_request(void)
{
	if (!is_enabled())
		return;
	RequestAddinShmemSpace(followed_size());
	RequestNamedLWLockTranche(LOCK_NAME, 1);
}

void
standby_shmem_init(void)
{
	bool found;

	if (!is_enabled())
		return;
	shared = ShmemInitStruct("username_bloom standby", followed_size(), &found);
	if (found)
		return;
	shared->lock = &GetNamedLWLockTranche(LOCK_NAME)->lock;
	shared->file_count = 0;
}

static int
compare_files(const void *a, const void *b)
{
	return oid_cmp(&((const FollowedFile *) a)->file.relNumber,
				   &((const FollowedFile *) b)->file.relNumber);
}

void
standby_follow(const Filter *filter, const KeyLayout *layout, List *leaves)
{
	int others = 0;
	ListCell *cell;

	LWLockAcquire(shared->lock, LW_EXCLUSIVE);
	for (int i = 0; i < shared->file_count; i++)
		others += shared->files[i].slot != filter->slot;
	if (others + list_length(leaves) > MAX_FILES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a standby can keep filters for at most %d partitions",
					   MAX_FILES));

	others = 0;
	for (int i = 0; i < shared->file_count; i++)
	{
		if (shared->files[i].slot != filter->slot)
			shared->files[others++] = shared->files[i];
	}
	shared->file_count = others;
	foreach (cell, leaves)
		shared->files[shared->file_count++] =
			(FollowedFile){((LeafIndex *) lfirst(cell))->file, filter->slot};
	qsort(shared->files, shared->file_count, sizeof(FollowedFile),
		  compare_files);
	shared->filters[filter->slot] = (FollowedFilter){filter->id, *layout};
	LWLockRelease(shared->lock);
}

static inline void
refresh_followed(void)
{
	if (likely(followed_generation == registry_generation()))
		return;
	followed_generation = registry_generation();
	LWLockAcquire(shared->lock, LW_SHARED);
	memcpy(followed, shared, followed_size());
	LWLockRelease(shared->lock);

	for (int i = 0; i < followed->file_count; i++)
	{
		int slot = followed->files[i].slot;

		filters[slot].id = followed->filters[slot].id;
		filters[slot].generation = 0;
	}
}

static void
read_key_or_invalidate(int slot, XLogReaderState *record)
{
	MemoryContext caller = MemoryContextSwitchTo(record_context);
	uint32 holdoffs = InterruptHoldoffCount;

	PG_TRY();
	{
		KeyEncoder encoder;
		KeyBytes bytes;

		encoding_init(&encoder, &followed->filters[slot].layout,
					  record_context);
		bytes = encoding_of_entry(&encoder, wal_new_entry(record));
		new_keys[new_key_count++] = (NewKey){&filters[slot], bytes};
	}
	PG_CATCH();
	{
		InterruptHoldoffCount = holdoffs;
		FlushErrorState();
		registry_invalidate(filters[slot].id);
		worker_queue_request(filters[slot].id.database);
		ereport(
			LOG,
			errmsg(
				"username_bloom could not read a key in WAL replay, and will rebuild the filter"));
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
}

static int
first_file_from(Oid number)
{
	int low = 0;
	int high = followed->file_count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (followed->files[middle].file.relNumber < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void
read_new_keys(XLogReaderState *record)
{
	const RelFileLocator *file = &XLogRecGetBlock(record, 0)->rlocator;

	refresh_followed();
	new_key_count = 0;
	for (int i = first_file_from(file->relNumber);
		 i < followed->file_count &&
		 followed->files[i].file.relNumber == file->relNumber;
		 i++)
	{
		int slot = followed->files[i].slot;

		/* With no bits to feed, the file may be another index's by now. */
		filter_refresh(&filters[slot]);
		if (filter_has_bits(&filters[slot]) &&
			memcmp(&followed->files[i].file, file, sizeof(*file)) == 0)
			read_key_or_invalidate(slot, record);
	}
}

/*
 * A prefetch still waits for its address to be translated.  Replay is about to
 * wait so for the index page's buffer, and side by side the waits cost one.
 */
static void
prefetch_key(const NewKey *key, XLogReaderState *record)
{
	const Bloom *bits = &key->filter->current;
	Buffer page = XLogRecGetBlock(record, 0)->prefetch_buffer;

	if (bits->words == NULL)
		return;
	bloom_prefetch(bits, bloom_hash(bits, key->bytes.data, key->bytes.length));
	if (page != InvalidBuffer)
	{
		__builtin_prefetch(GetBufferDescriptor(page - 1));
		__builtin_prefetch(BufferGetBlock(page));
	}
}

static void
add_key(const NewKey *key)
{
	Filter *filter = key->filter;
	bool is_new = false;

	while (!filter_add(filter, key->bytes, &is_new))
		filter_refresh(filter);
	if (is_new && filter->slot != NO_SLOT)
	{
		counters_add_name(filter->slot, filter->id.database);
		counters_flush();
	}
}

static void
btree_redo_and_feed(XLogReaderState *record)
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
	if (unlikely(followed_generation != registry_generation()))
		read_new_keys(record);
	for (int i = 0; i < new_key_count; i++)
		add_key(&new_keys[i]);
	MemoryContextReset(record_context);
}

/* Every kind of record starts with the OID that it creates or drops. */
static void
database_redo_and_forget(XLogReaderState *record)
{
	next_database_redo(record);
	registry_forget_database(
		((xl_dbase_drop_rec *) XLogRecGetData(record))->db_id);
}

/* Memory is set aside now, when failing to get it does no harm. */
void
redo_hook_init(void)
{
	if (!is_enabled())
		return;
	followed = MemoryContextAllocZero(TopMemoryContext, followed_size());
	filters = MemoryContextAllocZero(TopMemoryContext,
									 setting_max_filters * sizeof(Filter));
	new_keys = MemoryContextAlloc(TopMemoryContext,
								  setting_max_filters * sizeof(NewKey));
	record_context = AllocSetContextCreate(
		TopMemoryContext, "username_bloom replay", ALLOCSET_DEFAULT_SIZES);

	next_btree_redo = RmgrTable[RM_BTREE_ID].rm_redo;
	RmgrTable[RM_BTREE_ID].rm_redo = btree_redo_and_feed;
	next_database_redo = RmgrTable[RM_DBASE_ID].rm_redo;
	RmgrTable[RM_DBASE_ID].rm_redo = database_redo_and_forget;
}
