/*
 * index_probe.c
 *		Asking a B-tree for a key directly, without the planner or executor.
 *
 * Setting up an index scan costs a large fraction of the search itself, and a
 * function cannot keep a scan from row to row as the executor can.  So the fast
 * path descends the tree as an insertion would, and looks at one entry.  If
 * that does not decide the answer, we run a real index scan.  SERIALIZABLE
 * always does, since only a real scan takes predicate locks.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "search/btree_descent.h"
#include "search/index_probe.h"

/*
 * Opens a physical index and its table, both of which the caller has locked.
 * "def" is for that index, or for a partitioned one that it belongs to.
 */
void
index_probe_begin(IndexProbe *probe, const IndexDef *def, const LeafIndex *leaf)
{
	Assert(relation_is_locked(leaf->table, AccessShareLock));
	Assert(relation_is_locked(leaf->index, AccessShareLock));

	*probe = (IndexProbe){.def = def, .visibility_map = InvalidBuffer};
	probe->table = table_open(leaf->table, NoLock);
	probe->index = index_open(leaf->index, NoLock);
}

/*
 * True if the active snapshot sees the row.  As in an index-only scan, the
 * visibility map can be relied on only while the leaf is pinned.
 */
static bool
is_visible(IndexProbe *probe, ItemPointer row)
{
	return VM_ALL_VISIBLE(probe->table, ItemPointerGetBlockNumber(row),
						  &probe->visibility_map) ||
		   table_index_fetch_tuple_check(probe->table, row, GetActiveSnapshot(),
										 NULL);
}

/*
 * Fills in a scan key for each column, to search one of def's physical indexes.
 */
void
index_probe_conditions(const IndexDef *def, Relation index, const Key *key,
					   ScanKey conditions)
{
	for (int i = 0; i < def->layout.column_count; i++)
	{
		const KeyColumn *key_column = &def->key_columns[i];
		AttrNumber column = (AttrNumber) (i + 1);

		if (key->isnull[i])
			ScanKeyEntryInitialize(&conditions[i], SK_ISNULL | SK_SEARCHNULL,
								   column, InvalidStrategy, InvalidOid,
								   InvalidOid, InvalidOid, 0);
		else
			ScanKeyEntryInitialize(
				&conditions[i], 0, column, BTEqualStrategyNumber,
				key_column->operand_type, key_column->collation,
				key_column->equality_function,
				scan_key_argument(index, key, i));
	}
}

/* Looks for the key with a real index scan, which is kept for reuse. */
static bool
scan_finds(IndexProbe *probe, const Key *key)
{
	int column_count = probe->def->layout.column_count;
	ScanKeyData conditions[INDEX_MAX_KEYS];

	index_probe_conditions(probe->def, probe->index, key, conditions);
	if (probe->scan == NULL)
	{
		probe->slot = table_slot_create(probe->table, NULL);
		probe->scan =
			index_beginscan(probe->table, probe->index, GetActiveSnapshot(),
							NULL, column_count, 0, SO_NONE);
	}
	index_rescan(probe->scan, conditions, column_count, NULL, 0);
	return index_getnext_slot(probe->scan, ForwardScanDirection, probe->slot);
}

/* Ends a descent.  True if the active snapshot sees a row with its key. */
static bool
descent_finds(IndexProbe *probe, Descent *descent, const Key *key)
{
	ItemPointerData row;
	DescentResult result = descent_search(descent, probe->index, &row);
	bool visible = result == DESCENT_FOUND && is_visible(probe, &row);

	descent_end(descent);

	/* Only a scan raises "snapshot too old". */
	if ((!visible && result != DESCENT_ABSENT) ||
		snapshot_may_be_too_old(GetActiveSnapshot()))
		return scan_finds(probe, key);

	/* As a scan would, so that the statistics tell how many found nothing */
	pgstat_count_index_scan(probe->index);
	pgstat_count_index_tuples(probe->index, visible ? 1 : 0);
	return visible;
}

/*
 * Sets found[i] if the active snapshot sees a row with keys[i], for at most
 * INDEX_PROBE_GROUP keys.
 */
void
index_probe_finds_each(IndexProbe *probe, const Key *keys, int count,
					   bool *found)
{
	Descent descents[INDEX_PROBE_GROUP];

	Assert(ActiveSnapshotSet());
	Assert(count <= INDEX_PROBE_GROUP);

	if (IsolationIsSerializable())
	{
		for (int i = 0; i < count; i++)
			found[i] = scan_finds(probe, &keys[i]);
		return;
	}
	descent_go_down(descents, probe->index, keys, count);
	for (int i = 0; i < count; i++)
		found[i] = descent_finds(probe, &descents[i], &keys[i]);
}

/* True if the active snapshot sees a row with this key. */
bool
index_probe_finds(IndexProbe *probe, const Key *key)
{
	bool found;

	index_probe_finds_each(probe, key, 1, &found);
	return found;
}

/* Releases the probe's pins and closes its relations, keeping the locks. */
void
index_probe_end(IndexProbe *probe)
{
	if (probe->scan != NULL)
	{
		ExecDropSingleTupleTableSlot(probe->slot);
		index_endscan(probe->scan);
	}
	if (BufferIsValid(probe->visibility_map))
		ReleaseBuffer(probe->visibility_map);
	index_close(probe->index, NoLock);
	table_close(probe->table, NoLock);
}
