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

#include "base/snapshot_notes.h"
#include "filter/partition_locate.h"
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
renew_snapshot(IndexAccess *access)
{
	Target *target = access->target;
	CommandId command = GetActiveSnapshot()->curcid;

	if (IsolationUsesXactSnapshot() ||
		!(target_was_migrated_since(target, GetActiveSnapshot()) ||
		  partition_list_was_migrated_since(access->partitions,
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
open_probe(IndexAccess *access, const LeafIndex *leaf)
{
	if (access->leaf != leaf)
	{
		end_probe(access);
		index_probe_begin(&access->probe, access->target->def, leaf);
		access->leaf = leaf;
	}
	return &access->probe;
}

/* The probe of a table that has no partitions and needs no planned query */
static IndexProbe *
open_only_probe(IndexAccess *access)
{
	Assert(!target_is_partitioned(access->target) && !access->needs_planner);

	if (access->leaf == NULL)
		renew_snapshot(access);
	return open_probe(access, access->target->cached.leaf);
}

static bool
probe_partitions(IndexAccess *access, const Key *key)
{
	const PartitionList *partitions = access->partitions;
	bool found = false;

	for (int i = 0; i < partitions->count && !found; i++)
	{
		CHECK_FOR_INTERRUPTS();
		found = !partitions->members[i]->partitioned &&
				index_probe_finds(
					open_probe(access, partitions->members[i]->leaf), key);
	}
	return found;
}

/* True unless a migration may have moved rows out of our snapshot's sight. */
static bool
snapshot_fits_all_partitions(IndexAccess *access)
{
	return IsolationUsesXactSnapshot() ||
		   (!target_was_migrated_since(access->target, GetActiveSnapshot()) &&
			partition_map_fits_snapshot(access->target->def,
										GetActiveSnapshot()));
}

/*
 * True if a visible row has the key.  The list of partitions is filled for it.
 */
static bool
finds(IndexAccess *access, const Key *key)
{
	PartitionList *partitions = access->partitions;
	bool found;

	Assert(ActiveSnapshotSet());

	if (partitions->narrowed)
	{
		if (!access->needs_planner && !partitions->needs_planner)
		{
			found = probe_partitions(access, key);
			if (found || snapshot_fits_all_partitions(access))
				return found;
		}
		partition_list_fill(partitions, access->target->def, key);
	}

	if (access->needs_planner || partitions->needs_planner)
	{
		/* The query may lock children, so the snapshot is checked after it. */
		do
			found = planned_query_finds(access->target->query, key);
		while (renew_snapshot(access));
		return found;
	}

	if (!target_is_partitioned(access->target))
		return index_probe_finds(open_only_probe(access), key);

	renew_snapshot(access);
	return probe_partitions(access, key);
}

static bool
locates_and_finds(IndexAccess *access, const Key *key)
{
	return (!target_is_partitioned(access->target) ||
			partition_locate(access->scope, access->encoder, key) !=
				FILTER_LACKS) &&
		   finds(access, key);
}

/*
 * If the statement has waited for a lock since its snapshot, a query would have
 * seen what the holder committed.  True if such a row has the key.
 */
static bool
finds_after_wait(const IndexAccess *access, const Key *key)
{
	CommandId command = GetActiveSnapshot()->curcid;
	IndexAccess later = {.target = access->target,
						 .scope = access->scope,
						 .encoder = access->encoder,
						 .partitions = access->partitions,
						 .needs_planner = access->needs_planner,
						 .has_own_snapshot = true};
	bool found;

	if (likely(
			!snapshot_has_note(GetActiveSnapshot(), SNAPSHOT_PREDATES_WAIT)) ||
		IsolationUsesXactSnapshot() || IsInParallelMode())
		return false;
	PushCopiedSnapshot(GetLatestSnapshot());
	GetActiveSnapshot()->curcid = command;
	found = locates_and_finds(&later, key);
	index_access_end(&later);
	return found;
}

/*
 * True if a visible row has the key.  Fill the list of partitions for it first,
 * and call index_access_end after the last key.
 */
bool
index_access_finds(IndexAccess *access, const Key *key)
{
	return finds(access, key) || finds_after_wait(access, key);
}

/*
 * Like index_access_finds(), for up to INDEX_PROBE_GROUP keys.  Finds their
 * partitions.
 */
void
index_access_finds_each(IndexAccess *access, const Key *keys, int count,
						bool *found)
{
	bool together =
		!target_is_partitioned(access->target) && !access->needs_planner;

	if (together)
		index_probe_finds_each(open_only_probe(access), keys, count, found);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		found[i] =
			(together ? found[i] : locates_and_finds(access, &keys[i])) ||
			finds_after_wait(access, &keys[i]);
	}
}
