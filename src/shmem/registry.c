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
 */
#include "postgres.h"

#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "base/settings.h"
#include "shmem/counters.h"
#include "shmem/registry_slot.h"

#define LOCK_NAME "username_bloom"

pg_atomic_uint64 *registry_generation_word;

Registry *registry;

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
Slot *
slot_lock(FilterId id, LWLockMode mode)
{
	Assert(!LWLockHeldByMe(registry->lock));
	LWLockAcquire(registry->lock, mode);
	foreach_slot (slot)
	{
		if (!slot_is_free(slot) && slot->filter.id.trigger == id.trigger &&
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
Slot *
slot_lock_assigned(FilterId id)
{
	Slot *slot = slot_lock(id, LW_EXCLUSIVE);

	Assert(slot_may_build(id));
	if (slot == NULL)
	{
		LWLockRelease(registry->lock);
		elog(ERROR, "filter of trigger %u has lost its slot", id.trigger);
	}
	return slot;
}

/* Takes the current bits out of use, and frees their memory. */
void
slot_release_current(Slot *slot)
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
	slot_release_current(slot);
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
	copy_handle(slot_lock(id, LW_SHARED), id, filter);
	slot_unlock();
}

/* Reports on a filter.  One without a slot has no bits and no builds. */
FilterInfo
registry_describe(FilterId id)
{
	const Slot *slot = slot_lock(id, LW_SHARED);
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
	slot_unlock();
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
		if (!slot_is_free(slot) &&
			(!OidIsValid(database) || slot->filter.id.database == database))
		{
			FilterId *id = palloc(sizeof(FilterId));

			*id = slot->filter.id;
			filters = lappend(filters, id);
		}
	}
	slot_unlock();
	return filters;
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
		if (!slot_is_free(slot) && slot->filter.id.database == database &&
			(!OidIsValid(relation) || slot->watched[bit / 8] & (1 << bit % 8)))
			watched = true;
	}
	slot_unlock();
	return watched;
}

/*
 * Takes the filter out of use, and cancels a build in progress.  Returns
 * whether the filter has a slot.
 */
bool
registry_invalidate(FilterId id)
{
	Slot *slot = slot_lock(id, LW_EXCLUSIVE);

	if (slot != NULL)
		invalidate(slot);
	slot_unlock();
	return slot != NULL;
}

/* Invalidates all of a database's filters, and frees their slots. */
void
registry_forget_database(Oid database)
{
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	foreach_slot (slot)
	{
		if (!slot_is_free(slot) && slot->filter.id.database == database)
			release_slot(slot);
	}
	slot_unlock();
}

/* Records a rebuild() call.  The caller must also request a worker run. */
void
registry_request_build(FilterId id)
{
	Slot *slot = slot_lock(id, LW_EXCLUSIVE);

	if (slot != NULL)
		slot->requests++;
	slot_unlock();
}

/* Zeroes the counts of lookups, this process's unflushed ones included. */
void
registry_reset_lookup_counts(FilterId id)
{
	Slot *slot;

	counters_flush();
	slot = slot_lock(id, LW_SHARED);
	if (slot != NULL)
		counters_reset_lookups(slot->filter.slot);
	slot_unlock();
}

/* Makes writers journal what they add to the current bits, from now on. */
void
registry_start_journal(FilterId id)
{
	uint64 epoch = registry_random() | 1;
	Slot *slot = slot_lock(id, LW_EXCLUSIVE);

	if (slot != NULL && slot->current.blocks > 0 &&
		slot->filter.journal_epoch == 0)
	{
		advance_generation();
		slot->filter.journal_epoch = epoch;
	}
	slot_unlock();
}

/* Gives the filter a slot, unless it has one; false if all are taken. */
bool
registry_assign_slot(FilterId id)
{
	bool assigned = slot_lock(id, LW_EXCLUSIVE) != NULL;

	Assert(slot_may_build(id));
	foreach_slot (slot)
	{
		if (assigned || !slot_is_free(slot))
			continue;
		advance_generation();
		slot->filter.id = id;
		slot->filter.slot = (int) (slot - registry->slots);
		counters_reset_lookups(slot->filter.slot);
		assigned = true;
	}
	slot_unlock();
	return assigned;
}

/* Invalidates the filter and frees its slot, if it has one. */
void
registry_remove(FilterId id)
{
	Slot *slot = slot_lock(id, LW_EXCLUSIVE);

	Assert(slot_may_build(id));
	if (slot != NULL)
		release_slot(slot);
	slot_unlock();
}

/*
 * Sets the OIDs of the relations that the filter depends on, for
 * registry_watches().
 */
void
registry_watch(FilterId id, List *relations)
{
	Slot *slot = slot_lock_assigned(id);
	ListCell *cell;

	memset(slot->watched, 0, sizeof(slot->watched));
	foreach (cell, relations)
	{
		uint32 bit = lfirst_oid(cell) % WATCH_BITS;

		slot->watched[bit / 8] |= 1 << bit % 8;
	}
	slot_unlock();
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
