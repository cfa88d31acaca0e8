/*
 * registry_schedule.c
 *		Which filters a worker must inspect.
 *
 * Whatever may change a filter's state marks its entry as due, and a worker
 * inspects no others.  It clears the mark before it reads the filter's table,
 * so a later change is not lost.
 */
#include "postgres.h"

#include "shmem/registry_entry.h"

/* Has a worker inspect the filter.  The filter need not have an entry. */
void
registry_request_inspection(FilterId id)
{
	Entry *entry = entry_lock(id, LW_EXCLUSIVE);

	if (entry != NULL)
		entry->due = true;
	entry_unlock();
	worker_queue_request(id.database);
}

/* Has a worker rebuild the filter. */
void
registry_request_build(FilterId id)
{
	Entry *entry = entry_lock(id, LW_EXCLUSIVE);

	if (entry != NULL)
		entry->requests++;
	entry_unlock();
	registry_end_pause(id);
}

/* Has a worker inspect the filter, however often it was built of late. */
void
registry_end_pause(FilterId id)
{
	Entry *entry = entry_lock(id, LW_EXCLUSIVE);

	if (entry != NULL)
		entry->pace = (BuildPace){0};
	entry_unlock();
	registry_request_inspection(id);
}

/* Stores what policy.c has made of the filter's latest build. */
void
registry_set_pace(FilterId id, BuildPace pace)
{
	entry_lock_existing(id)->pace = pace;
	entry_unlock();
}

static bool
watches(const Entry *entry, Oid database, Oid relation)
{
	if (!entry_is_of(entry, database))
		return false;
	for (int i = 0; i < entry->watched_count; i++)
	{
		if (relation >= entry->watched[i].first &&
			relation <= entry->watched[i].last)
			return true;
	}
	return !OidIsValid(relation);
}

static int
compare_gaps(const ListCell *a, const ListCell *b)
{
	return list_oid_cmp(b, a);
}

/*
 * Sets the relations that the filter depends on, for registry_note_change().
 * They are kept as ranges of OIDs, split at the widest gaps.  So a relation
 * that is created later is in none of them, however many partitions there are.
 * Returns true if any of them was not watched before.
 */
bool
registry_watch(FilterId id, List *relations)
{
	List *oids = list_copy(relations);
	List *gaps = NIL;
	Oid widest_bridged = 1;
	Entry *entry;
	OidRange *range = NULL;
	bool has_new = false;
	ListCell *cell;

	list_sort(oids, list_oid_cmp);
	for (int i = 1; i < list_length(oids); i++)
		gaps = lappend_oid(gaps,
						   list_nth_oid(oids, i) - list_nth_oid(oids, i - 1));
	list_sort(gaps, compare_gaps);
	if (list_length(gaps) >= WATCHED_RANGES)
		widest_bridged = list_nth_oid(gaps, WATCHED_RANGES - 1);

	entry = entry_lock_existing(id);
	foreach (cell, oids)
		has_new |= !watches(entry, id.database, lfirst_oid(cell));
	entry->watched_count = 0;
	foreach (cell, oids)
	{
		Oid relation = lfirst_oid(cell);

		if (range == NULL || relation - range->last > widest_bridged)
		{
			Assert(entry->watched_count < WATCHED_RANGES);
			range = &entry->watched[entry->watched_count++];
			range->first = relation;
		}
		range->last = relation;
	}
	entry_unlock();
	return has_new;
}

/*
 * Marks as due the filters that may depend on a relation, or all of the
 * database's for InvalidOid.  Returns whether there are any.  Requests no
 * worker run.
 */
bool
registry_note_change(Oid database, Oid relation)
{
	bool watched = false;

	/* Most changes concern no filter, and these need no exclusive lock. */
	LWLockAcquire(registry->lock, LW_SHARED);
	foreach_entry(entry) watched |= watches(entry, database, relation);
	entry_unlock();
	if (!watched)
		return false;

	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	foreach_entry(entry) entry->due |= watches(entry, database, relation);
	entry_unlock();
	return true;
}

/* Marks every filter of the server as due.  Requests no worker run. */
void
registry_note_unknown_changes(void)
{
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	foreach_entry(entry) entry->due = !entry_is_free(entry);
	entry_unlock();
}

/*
 * Lists the databases of the filters that are due, leaving out those whose last
 * inspection is going to be tried again anyway.
 */
List *
registry_due_databases(void)
{
	List *databases = NIL;

	LWLockAcquire(registry->lock, LW_SHARED);
	foreach_entry(entry)
	{
		if (entry->due && entry->filter.build_result != BUILD_RESULT_LOCKED &&
			entry->filter.build_result != BUILD_RESULT_ERROR)
			databases = lappend_oid(databases, entry->filter.id.database);
	}
	entry_unlock();
	return databases;
}

/*
 * Gives the filter an entry if it has none, and clears its mark.  It counts as
 * due until registry_end_inspection(), in case the worker exits before that.
 */
void
registry_begin_inspection(FilterId id)
{
	Entry *entry;

	registry_enter(id);
	entry = entry_lock_existing(id);
	entry->due = entry->woken = false;
	entry->inspecting = true;
	entry_unlock();
}

/* Records an inspection's outcome.  "failure" is its error message, or "". */
void
registry_end_inspection(FilterId id, BuildResult build_result,
						const char *failure)
{
	Entry *entry = entry_lock_existing(id);

	if (entry->filter.build_result != build_result)
		advance_generation();
	entry->filter.build_result = build_result;
	strlcpy(entry->failure, failure, FAILURE_MESSAGE_SIZE);
	entry->inspecting = false;
	entry->due |= build_result == BUILD_RESULT_LOCKED ||
				  build_result == BUILD_RESULT_ERROR;
	entry_unlock();
}
