/*
 * registry_slot.h
 *		The layout of a filter's slot, for the registry*.c files alone.
 */
#ifndef REGISTRY_SLOT_H
#define REGISTRY_SLOT_H

#include "miscadmin.h"
#include "storage/lwlock.h"

#include "base/settings.h"
#include "shmem/pool.h"
#include "shmem/registry_internal.h"
#include "shmem/worker_queue.h"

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

extern Registry *registry;

/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its argument */
#define foreach_slot(slot) \
	for (Slot *slot = registry->slots; \
		 (slot) < registry->slots + setting_max_filters; (slot)++)

/* NOLINTEND(bugprone-macro-parentheses) */

extern Slot *slot_lock(FilterId id, LWLockMode mode);
extern Slot *slot_lock_assigned(FilterId id);
extern void slot_release_current(Slot *slot);

static inline bool
slot_is_free(const Slot *slot)
{
	return slot->filter.slot == NO_SLOT;
}

/*
 * True in the one worker of the filter's database, and in the postmaster (or a
 * single-user backend), which loads saved filters before any worker runs.
 */
static inline bool
slot_may_build(FilterId id)
{
	return !IsUnderPostmaster || worker_queue_is_worker_of(id.database);
}

static inline void
slot_unlock(void)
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

#endif /* REGISTRY_SLOT_H */
