/*
 * registry_entry.h
 *		The layout of a filter's entry, for the registry*.c files alone.
 */
#ifndef REGISTRY_ENTRY_H
#define REGISTRY_ENTRY_H

#include "miscadmin.h"
#include "storage/lwlock.h"

#include "base/settings.h"
#include "shmem/pool.h"
#include "shmem/registry_internal.h"
#include "shmem/worker_queue.h"

/* How many filters are remembered besides the max_filters that have slots */
#define SPARE_ENTRIES 4096

#define WATCHED_RANGES 64

/* The OIDs from "first" to "last" */
typedef struct OidRange
{
	Oid first;
	Oid last;
} OidRange;

typedef struct Entry
{
	Filter filter; /* the entry is free when filter.id.trigger is invalid */
	NameData schema_name;
	NameData index_name;

	/* Memory.  Only an entry with a slot has any. */
	FilterDemand demand; /* zero unless the filter is known to be usable */
	int partitions;		 /* that a locator is wanted for; 0 if none is */
	Extent current;
	Extent reserved;
	LocatorSize reserved_locator; /* which is at the end of that extent */

	/* Builds */
	uint64 invalidations;
	BuildRecord record;
	int64 names_offset; /* turns the slot's counter into a number of names */
	double progress;
	int64 builds;
	int64 requests; /* calls of rebuild() */
	int64 requests_served;
	char failure[FAILURE_MESSAGE_SIZE];

	/* Scheduling */
	bool due;		 /* the next worker run must inspect it */
	bool inspecting; /* a worker has begun to, and has recorded no result */
	bool woken;		 /* registry_wake_waiting() has found its wait over */
	bool bypassed;	 /* as last logged */
	bool relist;	 /* its database may have a filter without an entry */
	ChangedRelations changed;
	BuildPace pace;
	int watched_count;
	OidRange watched[WATCHED_RANGES]; /* cover its relations, in order */
} Entry;

typedef struct Registry
{
	/* Every lookup reads this, so it has a cache line to itself. */
	pg_atomic_uint64 generation;
	char padding[PG_CACHE_LINE_SIZE];

	LWLock *lock;
	int count; /* entries past this many are not initialized */
	Entry entries[FLEXIBLE_ARRAY_MEMBER];
} Registry;

extern Registry *registry;

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument */
#define foreach_entry(entry) \
	for (Entry *entry = registry->entries; \
		 (entry) < registry->entries + registry->count; (entry)++)

/* NOLINTEND(bugprone-macro-parentheses) */

extern Entry *entry_lock(FilterId id, LWLockMode mode);
extern Entry *entry_lock_existing(FilterId id);
extern void entry_release_current(Entry *entry);
extern void entry_release_locator(Entry *entry);
extern void entry_invalidate(Entry *entry);
extern void entry_set_slot(Entry *entry, int slot);
extern int entry_find_free_slot(void);
extern int64 entry_names(const Entry *entry);
extern int entry_count_builds(Oid database);
extern bool entry_claim_share(Entry *entry, uint64 wanted, FilterBits *bits);

/* The pool's blocks that a locator takes, which are smaller than its own */
static inline uint64
pool_blocks_of_locator(LocatorSize size)
{
	return locator_bytes(size) / BLOOM_BLOCK_BYTES;
}

static inline bool
entry_is_free(const Entry *entry)
{
	return !OidIsValid(entry->filter.id.trigger);
}

static inline bool
entry_is_of(const Entry *entry, Oid database)
{
	return !entry_is_free(entry) && entry->filter.id.database == database;
}

/*
 * True in the one worker of the filter's database, and in the postmaster (or a
 * single-user backend), which loads saved filters before any worker runs.
 */
static inline bool
entry_may_build(FilterId id)
{
	return !IsUnderPostmaster || worker_queue_is_worker_of(id.database);
}

static inline void
entry_unlock(void)
{
	LWLockRelease(registry->lock);
}

/* Makes every handle stale.  This is also a full memory barrier. */
static inline void
advance_generation(void)
{
	Assert(LWLockHeldByMeInMode(registry->lock, LW_EXCLUSIVE));
	pg_atomic_fetch_add_u64(&registry->generation, 1);
}

#endif /* REGISTRY_ENTRY_H */
