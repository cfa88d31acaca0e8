/*
 * index_access.c
 *		Answering for a key that the filter has not ruled out.
 *
 * This chooses between a probe of each index and a planned query, and sees to
 * it that either runs under a snapshot that can read the table.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/snapmgr.h"

#include "lookup/index_access.h"

static void
end_probe(IndexAccess *access)
{
	if (access->leaf != NULL)
		index_probe_end(&access->probe);
	access->leaf = NULL;
}

/* Releases what the keys have left open, and any snapshot of our own. */
void
index_access_end(IndexAccess *access)
{
	end_probe(access);
	if (access->has_own_snapshot)
		PopActiveSnapshot();
}

/*
 * If a migration committed between our snapshot and our lock, most likely while
 * we waited for that lock, the snapshot may see no rows.  Under READ COMMITTED
 * we then take the snapshot that a query would have had, and return true.
 */
static bool
renew_snapshot(const Lookup *lookup, IndexAccess *access)
{
	Target *target = lookup->target;
	CommandId command = GetActiveSnapshot()->curcid;

	if (IsolationUsesXactSnapshot() ||
		!(target_was_migrated_since(target, GetActiveSnapshot()) ||
		  partition_list_was_migrated_since(&lookup->partitions,
											GetActiveSnapshot())))
		return false;
	if (IsInParallelMode())
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg(
				"the table of index \"%s\" was rewritten during a parallel query",
				target->def->name),
			errhint("Run the statement again."));
	index_access_end(access);
	PushCopiedSnapshot(GetLatestSnapshot());
	GetActiveSnapshot()->curcid = command;
	access->has_own_snapshot = true;
	return true;
}

static IndexProbe *
open_probe(const Lookup *lookup, IndexAccess *access, const LeafIndex *leaf)
{
	if (access->leaf != leaf)
	{
		end_probe(access);
		index_probe_begin(&access->probe, lookup->target->def, leaf);
		access->leaf = leaf;
	}
	return &access->probe;
}

/* The probe of a table that has no partitions and needs no planned query */
static IndexProbe *
open_only_probe(const Lookup *lookup, IndexAccess *access)
{
	Assert(!lookup->partitioned && !lookup->needs_planner);

	if (access->leaf == NULL)
		renew_snapshot(lookup, access);
	return open_probe(
		lookup, access,
		linitial(lookup->target->cached.eligibility->tree->leaves));
}

/*
 * True if a visible row has the key.  Call lookup_find_partitions first, and
 * index_access_end after the last key.
 */
bool
index_access_finds(const Lookup *lookup, IndexAccess *access, const Key *key)
{
	const PartitionList *partitions = &lookup->partitions;
	bool found = false;

	Assert(ActiveSnapshotSet());

	if (lookup->needs_planner || partitions->needs_planner)
	{
		/* The query may lock children, so the snapshot is checked after it. */
		do
			found = planned_query_finds(lookup->target->query, key);
		while (renew_snapshot(lookup, access));
		return found;
	}

	if (!lookup->partitioned)
		return index_probe_finds(open_only_probe(lookup, access), key);

	renew_snapshot(lookup, access);
	for (int i = 0; i < partitions->count && !found; i++)
	{
		CHECK_FOR_INTERRUPTS();
		found =
			!partitions->members[i]->partitioned &&
			index_probe_finds(
				open_probe(lookup, access, partitions->members[i]->leaf), key);
	}
	return found;
}

/*
 * Like index_access_finds(), for up to INDEX_PROBE_GROUP keys.  Finds their
 * partitions.
 */
void
index_access_finds_each(Lookup *lookup, IndexAccess *access, const Key *keys,
						int count, bool *found)
{
	if (!lookup->partitioned && !lookup->needs_planner)
	{
		index_probe_finds_each(open_only_probe(lookup, access), keys, count,
							   found);
		return;
	}
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		lookup_find_partitions(lookup, &keys[i]);
		found[i] = index_access_finds(lookup, access, &keys[i]);
	}
}
