/*
 * registry.c
 *		The table of filters in shared memory, and which of them are in use.
 *
 * Each filter has a slot, and one LWLock protects all slots.  The exported
 * functions take that lock themselves.  Lookups and writers do not take it:
 * they work from a handle, a private copy of part of a slot, and each change to
 * which bits are in use first advances a counter, the generation.  So a process
 * that accesses bits and then finds the generation unchanged has accessed the
 * right ones (see filter_access.c).
 *
 * A slot's "current" bits are always complete: invalidating a filter releases
 * them.  Its "next" bits go through three steps.  They are reserved, and the
 * worker zeroes them; published, and writers add keys to them while the worker
 * scans the index; and made current, unless the filter was invalidated in
 * between.  Only the worker releases its reservation, because it may still be
 * zeroing it.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "base/settings.h"
#include "shmem/counters.h"
#include "shmem/pool.h"
#include "shmem/registry_internal.h"
#include "shmem/worker_queue.h"

#define LOCK_NAME "username_bloom"
#define WATCH_BITS 4096

typedef struct Slot
{
	Filter filter; /* the slot is free when filter.slot is NO_SLOT */
	Extent current;
	Extent reserved;
	uint64 invalidations;
	BuildRecord record;
	int64 names_offset; /* turns the slot's counter into a number of names */
	double progress;
	int64 builds;
	int64 requests; /* calls of rebuild() */
	int64 requests_served;
	char failure[FAILURE_MESSAGE_SIZE];
	uint8 watched[WATCH_BITS / 8]; /* its relations' OIDs, modulo WATCH_BITS */
} Slot;

typedef struct Registry
{
	/* Every lookup reads this, so it has a cache line to itself. */
	pg_atomic_uint64 generation;
	char padding[PG_CACHE_LINE_SIZE];

	LWLock *lock;
	uint64 releases; /* times that memory or a slot has come free */
	Slot slots[FLEXIBLE_ARRAY_MEMBER];
} Registry;

pg_atomic_uint64 *registry_generation_word;

static Registry *registry;

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument */
#define foreach_slot(slot) \
	for (Slot *slot = registry->slots; \
		 (slot) < registry->slots + setting_max_filters; (slot)++)

/* NOLINTEND(bugprone-macro-parentheses) */

static inline bool
is_free(const Slot *slot)
{
	return slot->filter.slot == NO_SLOT;
}

#ifdef USE_ASSERT_CHECKING
/*
 * True in the one worker of the filter's database, and in the postmaster (or a
 * single-user backend), which loads saved filters before any worker runs.
 */
static bool
may_build(FilterId id)
{
	return !IsUnderPostmaster || worker_queue_is_worker_of(id.database);
}

static bool
extents_overlap(Extent a, Extent b)
{
	return Max(a.start, b.start) < Min(a.start + a.blocks, b.start + b.blocks);
}

/* True if the slot's reservation is inside the pool and overlaps nothing. */
static bool
reservation_is_valid(const Slot *owner)
{
	foreach_slot (slot)
	{
		if (extents_overlap(owner->reserved, slot->current) ||
			(slot != owner && extents_overlap(owner->reserved, slot->reserved)))
			return false;
	}
	return owner->reserved.start + owner->reserved.blocks <= pool_blocks();
}
#endif

static void
clear(Slot *slot)
{
	memset(slot, 0, sizeof(Slot));
	slot->filter.slot = NO_SLOT;
}

static Size
registry_shmem_size(void)
{
	return offsetof(Registry, slots) + setting_max_filters * sizeof(Slot);
}

/* Requests the registry's memory and lock.  Call from shmem_request_hook. */
void
registry_shmem_request(void)
{
	RequestAddinShmemSpace(registry_shmem_size());
	RequestNamedLWLockTranche(LOCK_NAME, 1);
}

/* Creates or attaches to the registry.  The caller holds AddinShmemInitLock. */
void
registry_shmem_init(void)
{
	bool found;

	Assert(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));
	registry = ShmemInitStruct("username_bloom registry", registry_shmem_size(),
							   &found);
	if (!found)
	{
		/* Start at 1, since a handle that was never refreshed has 0. */
		pg_atomic_init_u64(&registry->generation, 1);
		registry->lock = &GetNamedLWLockTranche(LOCK_NAME)->lock;
		registry->releases = 0;
		foreach_slot (slot)
			clear(slot);
	}
	registry_generation_word = &registry->generation;
}

/* Takes the lock, and returns the filter's slot or NULL. */
static Slot *
lock_slot(FilterId id, LWLockMode mode)
{
	Assert(!LWLockHeldByMe(registry->lock));
	LWLockAcquire(registry->lock, mode);
	foreach_slot (slot)
	{
		if (!is_free(slot) && slot->filter.id.trigger == id.trigger &&
			slot->filter.id.database == id.database)
			return slot;
	}
	return NULL;
}

/*
 * Takes the lock exclusively, and returns the slot that the calling worker has
 * assigned to the filter.  Raises an error if the slot is gone, which happens
 * only when its database is dropped.
 */
static Slot *
lock_assigned_slot(FilterId id)
{
	Slot *slot = lock_slot(id, LW_EXCLUSIVE);

	Assert(may_build(id));
	if (slot == NULL)
	{
		LWLockRelease(registry->lock);
		elog(ERROR, "filter of trigger %u has lost its slot", id.trigger);
	}
	return slot;
}

static void
unlock(void)
{
	LWLockRelease(registry->lock);
}

/* Makes every handle stale.  This is also a full memory barrier. */
static void
advance_generation(void)
{
	Assert(LWLockHeldByMeInMode(registry->lock, LW_EXCLUSIVE));
	pg_atomic_fetch_add_u64(&registry->generation, 1);
}

/* Takes the current bits out of use, and frees their memory. */
static void
release_current(Slot *slot)
{
	advance_generation();
	if (slot->current.blocks > 0)
		registry->releases++;
	slot->current = (Extent){0, 0};
	slot->filter.current = (Bloom){0};
	slot->filter.journal_epoch = 0;
}

static void
invalidate(Slot *slot)
{
	release_current(slot);
	slot->invalidations++;
}

/*
 * Invalidates the filter and frees its slot.  A slot with a reservation is
 * kept, because its worker may still be writing to that memory.
 */
static void
release_slot(Slot *slot)
{
	invalidate(slot);
	if (slot->reserved.blocks > 0)
		return;
	clear(slot);
	registry->releases++;
}

/* Calls pool_find_gap(), counting the current bits of "vacating" as free. */
static Extent
find_gap(uint64 wanted, const Slot *vacating)
{
	Extent *used = palloc(sizeof(Extent) * 2 * setting_max_filters);
	int count = 0;
	Extent gap;

	Assert(LWLockHeldByMe(registry->lock));
	foreach_slot (slot)
	{
		if (slot->current.blocks > 0 && slot != vacating)
			used[count++] = slot->current;
		if (slot->reserved.blocks > 0)
			used[count++] = slot->reserved;
	}
	gap = pool_find_gap(used, count, wanted);
	pfree(used);
	return gap;
}

/* Fills in a handle.  "slot" is NULL if the filter has none. */
static void
copy_handle(const Slot *slot, FilterId id, Filter *filter)
{
	Assert(LWLockHeldByMe(registry->lock));
	*filter = slot != NULL ? slot->filter : (Filter){.id = id, .slot = NO_SLOT};
	filter->generation = registry_generation();
}

/* Brings a handle up to date. */
void
registry_read(FilterId id, Filter *filter)
{
	copy_handle(lock_slot(id, LW_SHARED), id, filter);
	unlock();
}

/* Reports on a filter.  One without a slot has no bits and no builds. */
FilterInfo
registry_describe(FilterId id)
{
	const Slot *slot = lock_slot(id, LW_SHARED);
	FilterInfo info = {0};

	copy_handle(slot, id, &info.filter);
	if (slot != NULL)
	{
		info.source = slot->filter.source;
		info.has_bits = slot->filter.current.words != NULL;
		info.size = slot->filter.current.size;
		info.names =
			counters_read_names(slot->filter.slot) + slot->names_offset;
		info.record = slot->record;
		info.building = slot->filter.next.words != NULL;
		info.build_requested = slot->requests != slot->requests_served;
		info.progress = slot->progress;
		info.builds = slot->builds;
		info.build_result = slot->filter.build_result;
		strlcpy(info.failure, slot->failure, FAILURE_MESSAGE_SIZE);
	}
	unlock();
	return info;
}

/*
 * Lists the filters that have a slot in a database, or in any for InvalidOid,
 * as pointers to FilterId in the current memory context.
 */
List *
registry_list(Oid database)
{
	List *filters = NIL;

	LWLockAcquire(registry->lock, LW_SHARED);
	foreach_slot (slot)
	{
		if (!is_free(slot) &&
			(!OidIsValid(database) || slot->filter.id.database == database))
		{
			FilterId *id = palloc(sizeof(FilterId));

			*id = slot->filter.id;
			filters = lappend(filters, id);
		}
	}
	unlock();
	return filters;
}

/* The most blocks that a new build of the filter could get */
uint64
registry_available_blocks(FilterId id)
{
	Extent gap = find_gap(PG_UINT64_MAX, lock_slot(id, LW_SHARED));

	unlock();
	return gap.blocks;
}

/* Reports how many slots and blocks are in use, over all databases. */
RegistryUsage
registry_usage(void)
{
	RegistryUsage usage = {.total_blocks = pool_blocks()};

	LWLockAcquire(registry->lock, LW_SHARED);
	foreach_slot (slot)
	{
		usage.filters += !is_free(slot);
		usage.used_blocks += slot->current.blocks + slot->reserved.blocks;
	}
	usage.largest_gap = find_gap(PG_UINT64_MAX, NULL).blocks;
	unlock();
	return usage;
}

/*
 * Counts how often memory or a slot has been freed.  When it advances, a build
 * that ran out of memory is worth retrying.
 */
uint64
registry_releases(void)
{
	uint64 releases;

	LWLockAcquire(registry->lock, LW_SHARED);
	releases = registry->releases;
	unlock();
	return releases;
}

/*
 * True if a filter may depend on the relation; false positives are possible.
 * With InvalidOid, true if the database has any filter in a slot.
 */
bool
registry_watches(Oid database, Oid relation)
{
	uint32 bit = relation % WATCH_BITS;
	bool watched = false;

	LWLockAcquire(registry->lock, LW_SHARED);
	foreach_slot (slot)
	{
		if (!is_free(slot) && slot->filter.id.database == database &&
			(!OidIsValid(relation) || slot->watched[bit / 8] & (1 << bit % 8)))
			watched = true;
	}
	unlock();
	return watched;
}

/*
 * Takes the filter out of use, and cancels a build in progress.  Returns
 * whether the filter has a slot.
 */
bool
registry_invalidate(FilterId id)
{
	Slot *slot = lock_slot(id, LW_EXCLUSIVE);

	if (slot != NULL)
		invalidate(slot);
	unlock();
	return slot != NULL;
}

/* Invalidates all of a database's filters, and frees their slots. */
void
registry_forget_database(Oid database)
{
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	foreach_slot (slot)
	{
		if (!is_free(slot) && slot->filter.id.database == database)
			release_slot(slot);
	}
	unlock();
}

/* Records a rebuild() call.  The caller must also request a worker run. */
void
registry_request_build(FilterId id)
{
	Slot *slot = lock_slot(id, LW_EXCLUSIVE);

	if (slot != NULL)
		slot->requests++;
	unlock();
}

/* Zeroes the counts of lookups, this process's unflushed ones included. */
void
registry_reset_lookup_counts(FilterId id)
{
	Slot *slot;

	counters_flush();
	slot = lock_slot(id, LW_SHARED);
	if (slot != NULL)
		counters_reset_lookups(slot->filter.slot);
	unlock();
}

/* Makes writers journal what they add to the current bits, from now on. */
void
registry_start_journal(FilterId id)
{
	uint64 epoch = registry_random() | 1;
	Slot *slot = lock_slot(id, LW_EXCLUSIVE);

	if (slot != NULL && slot->current.blocks > 0 &&
		slot->filter.journal_epoch == 0)
	{
		advance_generation();
		slot->filter.journal_epoch = epoch;
	}
	unlock();
}

/* Gives the filter a slot, unless it has one; false if all are taken. */
bool
registry_assign_slot(FilterId id)
{
	bool assigned = lock_slot(id, LW_EXCLUSIVE) != NULL;

	Assert(may_build(id));
	foreach_slot (slot)
	{
		if (assigned || !is_free(slot))
			continue;
		advance_generation();
		slot->filter.id = id;
		slot->filter.slot = (int) (slot - registry->slots);
		counters_reset_lookups(slot->filter.slot);
		assigned = true;
	}
	unlock();
	return assigned;
}

/* Invalidates the filter and frees its slot, if it has one. */
void
registry_remove(FilterId id)
{
	Slot *slot = lock_slot(id, LW_EXCLUSIVE);

	Assert(may_build(id));
	if (slot != NULL)
		release_slot(slot);
	unlock();
}

/*
 * Sets the OIDs of the relations that the filter depends on, for
 * registry_watches().
 */
void
registry_watch(FilterId id, List *relations)
{
	Slot *slot = lock_assigned_slot(id);
	ListCell *cell;

	memset(slot->watched, 0, sizeof(slot->watched));
	foreach (cell, relations)
	{
		uint32 bit = lfirst_oid(cell) % WATCH_BITS;

		slot->watched[bit / 8] |= 1 << bit % 8;
	}
	unlock();
}

/*
 * Makes a writer request a worker run, once, when the filter reaches this many
 * keys.  Call registry_describe() afterwards: it may have that many already.
 */
void
registry_set_growth_threshold(FilterId id, int64 names)
{
	Slot *slot = lock_assigned_slot(id);

	counters_set_growth_threshold(slot->filter.slot,
								  names - slot->names_offset);
	unlock();
}

/* The filter's invalidation counter.  A build is cancelled if it changes. */
uint64
registry_invalidations(FilterId id)
{
	uint64 invalidations = lock_assigned_slot(id)->invalidations;

	unlock();
	return invalidations;
}

/*
 * Says which index the filter is for, and releases bits that came from another.
 * Returns the number of rebuilds that have been requested so far.
 */
int64
registry_set_source(FilterId id, FilterSource source)
{
	Slot *slot = lock_assigned_slot(id);
	int64 requests = slot->requests;

	if (!registry_same_source(slot->filter.source, source))
	{
		release_current(slot);
		slot->filter.source = source;
	}
	unlock();
	return requests;
}

/*
 * Records the outcome of a worker run.  "failure" is its error message, or "".
 */
void
registry_set_build_result(FilterId id, BuildResult build_result,
						  const char *failure)
{
	Slot *slot = lock_assigned_slot(id);

	if (slot->filter.build_result != build_result)
		advance_generation();
	slot->filter.build_result = build_result;
	strlcpy(slot->failure, failure, FAILURE_MESSAGE_SIZE);
	unlock();
}

/*
 * Reserves "wanted" blocks for a build, in addition to the current bits if
 * possible.  Otherwise it releases the current bits, and takes as many blocks
 * as it can, up to "wanted".  If fewer than "least" are free, the filter is
 * left with no memory at all, and the result's "words" is NULL.
 */
Bloom
registry_reserve(FilterId id, uint64 wanted, uint64 least)
{
	Slot *slot = lock_assigned_slot(id);
	Extent gap = find_gap(wanted, NULL);
	Bloom reserved = {0};

	Assert(slot->reserved.blocks == 0);
	if (gap.blocks < wanted && slot->current.blocks > 0)
	{
		release_current(slot);
		gap = find_gap(wanted, NULL);
	}
	if (gap.blocks >= least)
	{
		slot->reserved = (Extent){gap.start, Min(wanted, gap.blocks)};

		/*
		 * Use the gap's far end, so that freeing the old bits leaves one gap.
		 */
		if (slot->current.blocks > 0 && slot->current.start < gap.start)
			slot->reserved.start += gap.blocks - slot->reserved.blocks;
		Assert(reservation_is_valid(slot));
		reserved.words = pool_address(slot->reserved.start);
		reserved.size.blocks = slot->reserved.blocks;
	}
	unlock();
	return reserved;
}

/* Makes writers add keys to the reserved bits, which must be zeroed by now. */
void
registry_publish(FilterId id, Bloom next)
{
	Slot *slot = lock_assigned_slot(id);

	Assert(next.words == pool_address(slot->reserved.start));
	Assert(next.size.blocks == slot->reserved.blocks);
	advance_generation();
	slot->filter.next = next;
	slot->progress = 0;
	slot->filter.build_result = BUILD_RESULT_OK;
	slot->builds++;
	unlock();
}

/*
 * Records a build's progress.  Returns false if the build is cancelled, that
 * is, if the invalidation counter is no longer "invalidations".
 */
bool
registry_set_progress(FilterId id, uint64 invalidations, double progress)
{
	Slot *slot = lock_assigned_slot(id);
	bool still_valid = slot->invalidations == invalidations;

	slot->progress = progress;
	unlock();
	return still_valid;
}

/* Puts the reserved bits in use, and releases the previous ones. */
static void
make_current(Slot *slot, Bloom bits, const BuildRecord *record)
{
	Assert(bits.words == pool_address(slot->reserved.start));
	Assert(bits.size.blocks == slot->reserved.blocks);
	release_current(slot);
	slot->current = slot->reserved;
	slot->reserved = (Extent){0, 0};
	slot->filter.current = bits;
	slot->filter.next = (Bloom){0};
	slot->record = *record;
}

/*
 * Puts the next bits in the place of the current ones.  Returns false instead
 * if the invalidation counter is no longer "invalidations".  "counted" is what
 * the slot's counter of names read before the scan.
 */
bool
registry_swap(FilterId id, uint64 invalidations, int64 requests,
			  const BuildRecord *record, int64 counted)
{
	Slot *slot = lock_assigned_slot(id);
	bool still_valid = slot->invalidations == invalidations;

	if (still_valid)
	{
		make_current(slot, slot->filter.next, record);
		slot->names_offset = record->names - counted;
		slot->requests_served = requests;
	}
	unlock();
	return still_valid;
}

/* Releases memory that a build reserved and did not put in use, if any. */
void
registry_release_reservation(FilterId id)
{
	Slot *slot = lock_slot(id, LW_EXCLUSIVE);

	if (slot != NULL && slot->reserved.blocks > 0)
	{
		Assert(may_build(id));
		advance_generation();
		slot->reserved = (Extent){0, 0};
		slot->filter.next = (Bloom){0};
		registry->releases++;
	}
	unlock();
}

/* Puts in use the saved bits that were read into the filter's reservation. */
void
registry_restore(FilterId id, Bloom bits, const BuildRecord *record,
				 int64 names)
{
	Slot *slot = lock_assigned_slot(id);

	Assert(!IsUnderPostmaster);
	make_current(slot, bits, record);
	slot->names_offset = names - counters_read_names(slot->filter.slot);
	unlock();
}

/*
 * A strong random number, for hash seeds and journal epochs, which must not be
 * guessed or repeated
 */
uint64
registry_random(void)
{
	uint64 random;

	if (!pg_strong_random(&random, sizeof(random)))
		ereport(ERROR, errcode(ERRCODE_INTERNAL_ERROR),
				errmsg("could not generate a random seed"));
	return random;
}
