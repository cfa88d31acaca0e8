/*
 * registry.c
 *		The table of filters in shared memory, and which of them are in use.
 *
 * Each filter that a worker has seen has an entry.  At most max_filters entries
 * also have a slot, which is a set of counters and a journal, and only those
 * can have bits.
 *
 * One LWLock protects all entries.  The exported functions take that lock
 * themselves.  Lookups and writers do not take it: they work from a handle, a
 * private copy of part of an entry, and each change to which bits are in use
 * first advances a counter, the generation.  So a process that accesses bits
 * and then finds the generation unchanged has accessed the right ones (see
 * filter_access.c).
 */
#include "postgres.h"

#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/builtins.h"

#include "base/settings.h"
#include "shmem/counters.h"
#include "shmem/registry_entry.h"

#define LOCK_NAME "username_bloom"

pg_atomic_uint64 *registry_generation_word;

Registry *registry;

static void
clear(Entry *entry)
{
	memset(entry, 0, sizeof(Entry));
	entry->filter.slot = NO_SLOT;
}

static Size
registry_shmem_size(void)
{
	return offsetof(Registry, entries) +
		   (setting_max_filters + SPARE_ENTRIES) * sizeof(Entry);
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
		registry->count = 0;
	}
	registry_generation_word = &registry->generation;
}

/* Takes the lock, and returns the filter's entry or NULL. */
Entry *
entry_lock(FilterId id, LWLockMode mode)
{
	Assert(!LWLockHeldByMe(registry->lock));
	LWLockAcquire(registry->lock, mode);
	foreach_entry(entry)
	{
		if (!entry_is_free(entry) && entry->filter.id.trigger == id.trigger &&
			entry->filter.id.database == id.database)
			return entry;
	}
	return NULL;
}

/*
 * Takes the lock exclusively, and returns the entry of the filter that the
 * calling worker is inspecting.  Raises an error if it is gone, which happens
 * only when its database is dropped.
 */
Entry *
entry_lock_existing(FilterId id)
{
	Entry *entry = entry_lock(id, LW_EXCLUSIVE);

	Assert(entry_may_build(id));
	if (entry == NULL)
	{
		LWLockRelease(registry->lock);
		elog(ERROR, "filter of trigger %u has lost its entry", id.trigger);
	}
	return entry;
}

/* Takes the current bits out of use, and frees their memory. */
void
entry_release_current(Entry *entry)
{
	advance_generation();
	if (entry->current.blocks > 0)
		entry->demand.names = entry->demand.fewest_names = entry_names(entry);
	entry->current = (Extent){0, 0};
	entry->filter.current = (Bloom){0};
	entry->filter.current_locator = (Locator){0};
	entry->filter.journal_epoch = 0;
}

/*
 * Frees the memory of the current bits' locator, if any, and leaves their Bloom
 * filter in use.  Those bits never get a locator again.
 */
void
entry_release_locator(Entry *entry)
{
	if (entry->filter.current_locator.words == NULL)
		return;
	advance_generation();
	entry->current.blocks = entry->filter.current.size.blocks;
	entry->filter.current_locator = (Locator){0};
}

/* Releases the current bits, and cancels a build in progress. */
void
entry_invalidate(Entry *entry)
{
	entry_release_current(entry);
	entry->invalidations++;
}

/* The names in the filter's bits, or else as many as were last counted */
int64
entry_names(const Entry *entry)
{
	return entry->current.blocks > 0
			   ? counters_read_names(entry->filter.slot) + entry->names_offset
			   : entry->demand.names;
}

/* A slot that no entry has, or NO_SLOT.  The caller holds the lock. */
int
entry_find_free_slot(void)
{
	bool taken[MAX_MAX_FILTERS] = {0};

	foreach_entry(entry)
	{
		if (entry->filter.slot != NO_SLOT)
			taken[entry->filter.slot] = true;
	}
	for (int slot = 0; slot < setting_max_filters; slot++)
	{
		if (!taken[slot])
			return slot;
	}
	return NO_SLOT;
}

/* Gives a slot, or NO_SLOT, to an entry that has no memory. */
void
entry_set_slot(Entry *entry, int slot)
{
	Assert(entry->current.blocks == 0 && entry->reserved.blocks == 0);
	advance_generation();
	entry->filter.slot = slot;
	if (slot != NO_SLOT)
		counters_reset_lookups(slot);
}

/*
 * Invalidates the filter and frees its entry.  One with a reservation is kept,
 * because its worker may still be writing to that memory.
 */
static void
release_entry(Entry *entry)
{
	entry_invalidate(entry);
	entry->demand = (FilterDemand){0};
	if (entry->reserved.blocks == 0)
		clear(entry);
}

/* Fills in a handle.  "entry" is NULL if the filter has none. */
static void
copy_handle(const Entry *entry, FilterId id, Filter *filter)
{
	Assert(LWLockHeldByMe(registry->lock));
	*filter =
		entry != NULL ? entry->filter : (Filter){.id = id, .slot = NO_SLOT};
	filter->generation = registry_generation();
}

/* Brings a handle up to date. */
void
registry_read(FilterId id, Filter *filter)
{
	copy_handle(entry_lock(id, LW_SHARED), id, filter);
	entry_unlock();
}

/* Reports on a filter.  One without an entry has no bits and no builds. */
FilterInfo
registry_describe(FilterId id)
{
	const Entry *entry = entry_lock(id, LW_SHARED);
	FilterInfo info = {.due = true};

	copy_handle(entry, id, &info.filter);
	if (entry != NULL)
	{
		info.source = entry->filter.source;
		info.has_bits = entry->filter.current.words != NULL;
		info.size = entry->filter.current.size;
		info.locator_size = entry->filter.current_locator.size;
		info.names = entry_names(entry);
		info.demand = entry->demand;
		info.partitions = entry->partitions;
		info.pace = entry->pace;
		info.due = entry->due || entry->inspecting;
		info.record = entry->record;
		info.building = entry->reserved.blocks > 0;
		info.build_requested = entry->requests != entry->requests_served;
		info.progress = entry->progress;
		info.builds = entry->builds;
		info.build_result = entry->filter.build_result;
		strlcpy(info.failure, entry->failure, FAILURE_MESSAGE_SIZE);
	}
	entry_unlock();
	return info;
}

/*
 * Lists the filters that have an entry in a database, or in any for InvalidOid,
 * as pointers to FilterId in the current memory context.
 */
List *
registry_list(Oid database)
{
	List *filters = NIL;

	LWLockAcquire(registry->lock, LW_SHARED);
	foreach_entry(entry)
	{
		if (!entry_is_free(entry) &&
			(!OidIsValid(database) || entry->filter.id.database == database))
		{
			FilterId *id = palloc(sizeof(FilterId));

			*id = entry->filter.id;
			filters = lappend(filters, id);
		}
	}
	entry_unlock();
	return filters;
}

/* True if any filter of the database has an entry. */
bool
registry_has_database(Oid database)
{
	bool found = false;

	LWLockAcquire(registry->lock, LW_SHARED);
	foreach_entry(entry) found |= entry_is_of(entry, database);
	entry_unlock();
	return found;
}

/*
 * Takes the filter out of use, and cancels a build in progress.  Returns
 * whether the filter has an entry.  The caller must also request a worker run.
 */
bool
registry_invalidate(FilterId id)
{
	Entry *entry = entry_lock(id, LW_EXCLUSIVE);

	if (entry != NULL)
	{
		entry_invalidate(entry);
		entry->due = true;
	}
	entry_unlock();
	return entry != NULL;
}

/* Invalidates all of a database's filters, and frees their entries. */
void
registry_forget_database(Oid database)
{
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	foreach_entry(entry)
	{
		if (entry_is_of(entry, database))
			release_entry(entry);
	}
	entry_unlock();
}

/* Zeroes the counts of lookups, this process's unflushed ones included. */
void
registry_reset_lookup_counts(FilterId id)
{
	Entry *entry;

	counters_flush();
	entry = entry_lock(id, LW_SHARED);
	if (entry != NULL && entry->filter.slot != NO_SLOT)
		counters_reset_lookups(entry->filter.slot);
	entry_unlock();
}

/* Makes writers journal what they add to the current bits, from now on. */
void
registry_start_journal(FilterId id)
{
	uint64 epoch = registry_random() | 1;
	Entry *entry = entry_lock(id, LW_EXCLUSIVE);

	if (entry != NULL && entry->current.blocks > 0 &&
		entry->filter.journal_epoch == 0)
	{
		advance_generation();
		entry->filter.journal_epoch = epoch;
	}
	entry_unlock();
}

/*
 * Returns a cleared entry.  If all are in use, this forgets the filter with the
 * fewest names among those without a slot.
 */
static Entry *
allocate_entry(void)
{
	Entry *chosen = NULL;

	foreach_entry(entry)
	{
		if (entry_is_free(entry))
			return entry;
		if (entry->filter.slot == NO_SLOT &&
			(chosen == NULL || chosen->inspecting ||
			 (!entry->inspecting && entry_names(entry) < entry_names(chosen))))
			chosen = entry;
	}
	if (registry->count < setting_max_filters + SPARE_ENTRIES)
		chosen = &registry->entries[registry->count++];
	Assert(chosen != NULL);
	clear(chosen);
	return chosen;
}

/*
 * Gives the filter an entry unless it has one, and a slot if one is free.
 * Returns whether it has a slot.
 */
bool
registry_enter(FilterId id)
{
	Entry *entry = entry_lock(id, LW_EXCLUSIVE);
	bool has_slot;

	Assert(entry_may_build(id));
	if (entry == NULL)
	{
		entry = allocate_entry();
		entry->filter.id = id;
		entry->due = entry->changed.all = true;

		/*
		 * A filter created since the worker read the catalog found no entry on
		 * which to set this, if ours is the database's first.
		 */
		entry->relist = true;
		entry_set_slot(entry, entry_find_free_slot());
	}
	has_slot = entry->filter.slot != NO_SLOT;
	entry_unlock();
	return has_slot;
}

/* Records the index's name, for sessions of other databases to see. */
void
registry_set_names(FilterId id, const char *schema, const char *index)
{
	Entry *entry = entry_lock_existing(id);

	namestrcpy(&entry->schema_name, schema);
	namestrcpy(&entry->index_name, index);
	entry_unlock();
}

/* Records whether the filter is bypassed.  Returns true if that is a change. */
bool
registry_set_bypassed(FilterId id, bool bypassed)
{
	Entry *entry = entry_lock_existing(id);
	bool changed = entry->bypassed != bypassed;

	entry->bypassed = bypassed;
	entry_unlock();
	return changed;
}

/* Invalidates the filter and frees its entry, if it has one. */
void
registry_remove(FilterId id)
{
	Entry *entry = entry_lock(id, LW_EXCLUSIVE);

	Assert(entry_may_build(id));
	if (entry != NULL)
		release_entry(entry);
	entry_unlock();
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
