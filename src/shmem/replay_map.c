/*
 * replay_map.c
 *		A map from index files to filters, for WAL replay on a standby.
 *
 * The startup process cannot read the catalogs, so a worker enters the index's
 * files and key layout here before it scans them.  It then advances the
 * registry's generation, and that makes the startup process copy the map again.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "base/settings.h"
#include "shmem/filter_access.h"
#include "shmem/replay_map.h"
#include "shmem/worker_queue.h"

#define LOCK_NAME "username_bloom_standby"
#define MAX_FILES 8192

typedef struct MappedFile
{
	RelFileLocator file;
	int slot;
} MappedFile;

typedef struct MappedFilter
{
	FilterId id;
	KeyLayout layout;
} MappedFilter;

typedef struct ReplayMap
{
	LWLock *lock;
	int file_count;
	MappedFile files[MAX_FILES];				 /* ordered by relNumber */
	MappedFilter filters[FLEXIBLE_ARRAY_MEMBER]; /* by slot */
} ReplayMap;

static ReplayMap *shared;

/* The startup process's copies, made whenever the generation has changed */
static ReplayMap *copy;
static uint64 copy_generation;
static Filter *filters;		  /* by slot */
static ReplayFilter *matches; /* the result of replay_map_find */

/* True if this server keeps filters while it is a hot standby. */
bool
replay_map_is_enabled(void)
{
	return setting_standby && REPLAY_IS_TESTED;
}

static Size
map_size(void)
{
	return offsetof(ReplayMap, filters) +
		   setting_max_filters * sizeof(MappedFilter);
}

/*
 * Allocates the startup process's copies now: an error in redo would be fatal.
 */
void
replay_map_init(void)
{
	copy = MemoryContextAllocZero(TopMemoryContext, map_size());
	filters = MemoryContextAllocZero(TopMemoryContext,
									 setting_max_filters * sizeof(Filter));
	matches = MemoryContextAlloc(TopMemoryContext,
								 setting_max_filters * sizeof(ReplayFilter));
}

/* Requests the map's memory and lock.  Call from shmem_request_hook. */
void
replay_map_shmem_request(void)
{
	if (!replay_map_is_enabled())
		return;
	RequestAddinShmemSpace(map_size());
	RequestNamedLWLockTranche(LOCK_NAME, 1);
}

/* Creates or attaches to the map.  The caller holds AddinShmemInitLock. */
void
replay_map_shmem_init(void)
{
	bool found;

	Assert(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));
	if (!replay_map_is_enabled())
		return;
	shared = ShmemInitStruct("username_bloom standby", map_size(), &found);
	if (found)
		return;
	shared->lock = &GetNamedLWLockTranche(LOCK_NAME)->lock;
	shared->file_count = 0;
}

static int
compare_files(const void *a, const void *b)
{
	return oid_cmp(&((const MappedFile *) a)->file.relNumber,
				   &((const MappedFile *) b)->file.relNumber);
}

/*
 * Replaces the entries of the filter's slot.  "files" is a list of
 * RelFileLocator.  Only for the worker of the filter's database; takes the
 * map's lock.
 */
void
replay_map_set(FilterId id, const KeyLayout *layout, List *files)
{
	Filter filter;
	int slot;
	int others = 0;
	ListCell *cell;

	Assert(worker_queue_is_worker_of(id.database));
	LWLockAcquire(shared->lock, LW_EXCLUSIVE);

	/*
	 * Another filter can take the slot at any time.  We read it under the map's
	 * lock, so that the other's entries then replace ours, and not the reverse.
	 */
	registry_read(id, &filter);
	slot = filter.slot;
	if (slot == NO_SLOT)
	{
		LWLockRelease(shared->lock);
		return;
	}
	for (int i = 0; i < shared->file_count; i++)
		others += shared->files[i].slot != slot;
	if (others + list_length(files) > MAX_FILES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("a standby can keep filters for at most %d partitions",
					   MAX_FILES));

	others = 0;
	for (int i = 0; i < shared->file_count; i++)
	{
		if (shared->files[i].slot != slot)
			shared->files[others++] = shared->files[i];
	}
	shared->file_count = others;
	foreach (cell, files)
		shared->files[shared->file_count++] =
			(MappedFile){*(RelFileLocator *) lfirst(cell), slot};
	qsort(shared->files, shared->file_count, sizeof(MappedFile), compare_files);
	shared->filters[slot] = (MappedFilter){id, *layout};
	LWLockRelease(shared->lock);
}

/* Copies the shared map again if the generation has changed. */
static inline void
refresh_copy(void)
{
	if (likely(copy_generation == registry_generation()))
		return;
	copy_generation = registry_generation();
	LWLockAcquire(shared->lock, LW_SHARED);
	memcpy(copy, shared, map_size());
	LWLockRelease(shared->lock);

	for (int i = 0; i < copy->file_count; i++)
	{
		int slot = copy->files[i].slot;

		filter_init(&filters[slot], copy->filters[slot].id);
	}
}

/* The position in the copy of the first file whose relNumber is >= "number" */
static int
first_file_from(Oid number)
{
	int low = 0;
	int high = copy->file_count;

	while (low < high)
	{
		int middle = low + (high - low) / 2;

		if (copy->files[middle].file.relNumber < number)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * Finds the filters that need the keys inserted into an index file, and returns
 * their number.  *found is valid until the next call.  Only for WAL replay.
 */
int
replay_map_find(const RelFileLocator *file, const ReplayFilter **found)
{
	int count = 0;

	Assert(AmStartupProcess() || !IsUnderPostmaster);
	refresh_copy();
	for (int i = first_file_from(file->relNumber);
		 i < copy->file_count &&
		 copy->files[i].file.relNumber == file->relNumber;
		 i++)
	{
		int slot = copy->files[i].slot;

		/*
		 * If the filter has no bits in this slot, the file may be another
		 * index's by now.
		 */
		filter_refresh(&filters[slot]);
		if (filter_takes_keys(&filters[slot]) && filters[slot].slot == slot &&
			memcmp(&copy->files[i].file, file, sizeof(*file)) == 0)
			matches[count++] =
				(ReplayFilter){&filters[slot], &copy->filters[slot].layout};
	}
	*found = matches;
	return count;
}

/* False if a build may have been published since the last replay_map_find. */
bool
replay_map_is_current(void)
{
	return copy_generation == registry_generation();
}
