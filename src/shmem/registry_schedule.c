/*
 * registry_schedule.c
 *		Which filters a worker must inspect.
 *
 * Whatever may change a filter's state marks its entry as due, and a worker
 * inspects no others.  It clears the mark before it reads the filter's table,
 * so a later change is not lost.  The entry also lists the relations that have
 * changed, so that the worker need not read every partition.
 */
#include "postgres.h"

#include "shmem/registry_entry.h"

static void
note_new_filters(Oid database)
{
	foreach_entry(entry) entry->relist |= entry_is_of(entry, database);
}

/*
 * Has the database's next worker read its catalog for filters without an entry.
 */
void
registry_note_new_filters(Oid database)
{
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	note_new_filters(database);
	entry_unlock();
}

/*
 * True if each of the database's filters has an entry, as far as anybody has
 * told.  If not, the calling worker must read the catalog.
 */
bool
registry_knows_all_filters(Oid database)
{
	bool has_any = false;
	bool in_doubt = false;

	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	foreach_entry(entry)
	{
		if (!entry_is_of(entry, database))
			continue;
		has_any = true;
		in_doubt |= entry->relist || entry->changed.all || entry->inspecting;
		entry->relist = false;
	}
	in_doubt |= registry->count == setting_max_filters + SPARE_ENTRIES;
	entry_unlock();
	return has_any && !in_doubt;
}

/* Has a worker inspect the filter.  The filter need not have an entry. */
void
registry_request_inspection(FilterId id)
{
	Entry *entry = entry_lock(id, LW_EXCLUSIVE);

	if (entry != NULL)
		entry->due = true;
	else
		note_new_filters(id.database);
	entry_unlock();
	worker_queue_request(id.database);
}

/* Marks the filter as due.  InvalidOid stands for all its relations. */
static void
note_relation(Entry *entry, Oid relation)
{
	ChangedRelations *changed = &entry->changed;

	entry->due = true;
	for (int i = 0; i < changed->count; i++)
	{
		if (changed->relations[i] == relation)
			return;
	}
	if (!OidIsValid(relation) || changed->count == MAX_CHANGED_RELATIONS)
		changed->all = true;
	else
		changed->relations[changed->count++] = relation;
}

/*
 * Has a worker inspect all the filter's partitions.  If an inspection is due or
 * running, it is left at that, as it has probably been told what has changed.
 */
void
registry_request_full_inspection(FilterId id)
{
	Entry *entry = entry_lock(id, LW_EXCLUSIVE);

	if (entry != NULL)
	{
		entry->changed.all |= !entry->due && !entry->inspecting;
		entry->due = true;
	}
	else
		note_new_filters(id.database);
	entry_unlock();
	worker_queue_request(id.database);
}

/*
 * Has the filter's next inspection look at a relation, which need not be
 * watched yet.  Requests no worker run.
 */
void
registry_note_relation(FilterId id, Oid relation)
{
	Entry *entry = entry_lock(id, LW_EXCLUSIVE);

	if (entry != NULL)
		note_relation(entry, relation);
	entry_unlock();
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

/* Adds a relation to the ranges.  With too many, the two closest are joined. */
static void
watch(Entry *entry, Oid relation)
{
	OidRange *ranges = entry->watched;
	int at = entry->watched_count++;
	int closest = 0;

	for (; at > 0 && ranges[at - 1].first > relation; at--)
		ranges[at] = ranges[at - 1];
	ranges[at] = (OidRange){relation, relation};
	if (entry->watched_count < WATCHED_RANGES)
		return;

	entry->watched_count--;
	for (int i = 1; i < entry->watched_count; i++)
	{
		if (ranges[i + 1].first - ranges[i].last <
			ranges[closest + 1].first - ranges[closest].last)
			closest = i;
	}
	ranges[closest].last = ranges[closest + 1].last;
	memmove(&ranges[closest + 1], &ranges[closest + 2],
			(entry->watched_count - closest - 1) * sizeof(OidRange));
}

/*
 * Adds to, or replaces, the relations that the filter depends on, for
 * registry_note_change().  They are kept as ranges of OIDs, split at the widest
 * gaps.  So a relation that is created later is in none of them, however many
 * partitions there are.  Returns those that were not watched before.
 */
List *
registry_watch(FilterId id, List *relations, bool replace)
{
	Entry before = *entry_lock_existing(id);
	Entry after = before;
	List *added = NIL;
	Entry *entry;
	ListCell *cell;

	/* Only this worker changes the ranges, so it can work on a copy. */
	entry_unlock();
	if (replace)
		after.watched_count = 0;
	foreach (cell, relations)
	{
		if (!watches(&before, id.database, lfirst_oid(cell)))
			added = lappend_oid(added, lfirst_oid(cell));
		if (!watches(&after, id.database, lfirst_oid(cell)))
			watch(&after, lfirst_oid(cell));
	}

	entry = entry_lock_existing(id);
	entry->watched_count = after.watched_count;
	memcpy(entry->watched, after.watched, sizeof(after.watched));
	entry_unlock();
	return added;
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
	foreach_entry(entry)
	{
		if (watches(entry, database, relation))
			note_relation(entry, relation);
	}
	entry_unlock();
	return true;
}

/* Marks every filter of the server as due.  Requests no worker run. */
void
registry_note_unknown_changes(void)
{
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	foreach_entry(entry) entry->due = entry->changed.all =
		!entry_is_free(entry);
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
 * Gives the filter an entry if it has none, clears its mark, and returns what
 * has changed.  It counts as due until registry_end_inspection(), in case the
 * worker exits before that.
 */
ChangedRelations
registry_begin_inspection(FilterId id)
{
	ChangedRelations changed;
	Entry *entry;

	registry_enter(id);
	entry = entry_lock_existing(id);
	changed = entry->changed;
	changed.all |= entry->inspecting;
	entry->changed = (ChangedRelations){.all = false};
	entry->due = entry->woken = false;
	entry->inspecting = true;
	entry_unlock();
	return changed;
}

/*
 * Records an inspection's outcome.  "failure" is its error message, or "", and
 * "changed" is what it had to look at.
 */
void
registry_end_inspection(FilterId id, BuildResult build_result,
						const char *failure, const ChangedRelations *changed)
{
	Entry *entry = entry_lock_existing(id);

	if (entry->filter.build_result != build_result)
		advance_generation();
	entry->filter.build_result = build_result;
	strlcpy(entry->failure, failure, FAILURE_MESSAGE_SIZE);
	entry->inspecting = false;
	if (build_result == BUILD_RESULT_LOCKED ||
		build_result == BUILD_RESULT_ERROR)
	{
		entry->due = true;
		for (int i = 0; i < changed->count; i++)
			note_relation(entry, changed->relations[i]);
	}
	entry->changed.all |= build_result != BUILD_RESULT_OK && changed->all;
	entry_unlock();
}
