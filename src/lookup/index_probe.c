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

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "lookup/index_probe.h"

#define CACHE_LINE_BYTES 64

typedef enum DescentResult
{
	DESCENT_FOUND,
	DESCENT_ABSENT,
	DESCENT_UNSURE /* only an index scan can tell */
} DescentResult;

/* Builds a palloc'd insertion scan key. */
static BTScanInsert
search_key(Relation index, const Key *key)
{
	BTScanInsert sought = _bt_mkscankey(index, NULL);

	_bt_metaversion(index, &sought->heapkeyspace, &sought->allequalimage);
	sought->keysz = IndexRelationGetNumberOfKeyAttributes(index);
	for (int i = 0; i < sought->keysz; i++)
	{
		if (key->isnull[i])
			continue;
		sought->scankeys[i].sk_flags &= ~SK_ISNULL;
		sought->scankeys[i].sk_argument = key->values[i];
	}
	return sought;
}

/*
 * Binary search for the first entry that is not below the key; returns the
 * offset past the last if there is none.  In a big index the leaf is not in the
 * CPU cache, so each comparison prefetches both entries that may be compared
 * next.
 */
static OffsetNumber
search_leaf(Relation index, BTScanInsert sought, Page page, bool *equal)
{
	OffsetNumber low = P_FIRSTDATAKEY(BTPageGetOpaque(page));
	OffsetNumber high = OffsetNumberNext(PageGetMaxOffsetNumber(page));

	for (char *line = page; line < (char *) PageGetItemId(page, high);
		 line += CACHE_LINE_BYTES)
		__builtin_prefetch(line);

	*equal = false;
	while (low < high)
	{
		OffsetNumber middle = low + (high - low) / 2;
		int32 order;

		__builtin_prefetch(page + ItemIdGetOffset(PageGetItemId(
									  page, low + (middle - low) / 2)));
		__builtin_prefetch(page + ItemIdGetOffset(PageGetItemId(
									  page, middle + (high - middle) / 2)));
		order = _bt_compare(index, sought, page, middle);
		if (order > 0)
			low = OffsetNumberNext(middle);
		else
		{
			high = middle;
			*equal = order == 0;
		}
	}
	return low;
}

/*
 * Finds the key's first entry.  On DESCENT_FOUND the caller must release *leaf,
 * which is still pinned.
 */
static DescentResult
descend(Relation index, const Key *key, ItemPointer row, Buffer *leaf)
{
	BTScanInsert sought = search_key(index, key);
	DescentResult result;
	OffsetNumber offset;
	bool equal;
	Page page;

	pgstat_count_index_scan(index);
	_bt_freestack(_bt_search(index, NULL, sought, leaf, BT_READ));
	if (!BufferIsValid(*leaf))
	{
		pfree(sought);
		return DESCENT_ABSENT;
	}
	page = BufferGetPage(*leaf);
	offset = search_leaf(index, sought, page, &equal);
	pfree(sought);

	/* Equal entries may yet follow a dead one, or begin on the next leaf. */
	if (offset > PageGetMaxOffsetNumber(page) ||
		(equal && ItemIdIsDead(PageGetItemId(page, offset))))
		result = DESCENT_UNSURE;
	else if (!equal)
		result = DESCENT_ABSENT;
	else
	{
		*row = *BTreeTupleGetHeapTID(entry_at(page, offset));
		_bt_unlockbuf(index, *leaf);
		return DESCENT_FOUND;
	}
	_bt_relbuf(index, *leaf);
	return result;
}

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

/* Looks for the key with a real index scan, which is kept for reuse. */
static bool
scan_finds(IndexProbe *probe, const Key *key)
{
	int column_count = probe->def->layout.column_count;
	ScanKeyData conditions[INDEX_MAX_KEYS];

	for (int i = 0; i < column_count; i++)
	{
		const KeyColumn *key_column = &probe->def->key_columns[i];
		AttrNumber column = (AttrNumber) (i + 1);

		if (key->isnull[i])
			ScanKeyEntryInitialize(&conditions[i], SK_ISNULL | SK_SEARCHNULL,
								   column, InvalidStrategy, InvalidOid,
								   InvalidOid, InvalidOid, 0);
		else
			ScanKeyEntryInitialize(
				&conditions[i], 0, column, BTEqualStrategyNumber,
				key_column->operand_type, key_column->collation,
				key_column->equality_function, key->values[i]);
	}
	if (probe->scan == NULL)
	{
		probe->slot = table_slot_create(probe->table, NULL);
		probe->scan =
			index_beginscan(probe->table, probe->index, GetActiveSnapshot(),
							NULL, column_count, 0);
	}
	index_rescan(probe->scan, conditions, column_count, NULL, 0);
	return index_getnext_slot(probe->scan, ForwardScanDirection, probe->slot);
}

/* True if the active snapshot sees a row with this key. */
bool
index_probe_finds(IndexProbe *probe, const Key *key)
{
	DescentResult result = DESCENT_UNSURE;
	ItemPointerData row;
	Buffer leaf;

	Assert(ActiveSnapshotSet());

	if (!IsolationIsSerializable())
		result = descend(probe->index, key, &row, &leaf);

	/* Only a scan raises "snapshot too old". */
	if (result == DESCENT_ABSENT &&
		!snapshot_may_be_too_old(GetActiveSnapshot()))
		return false;
	if (result == DESCENT_FOUND)
	{
		bool visible = is_visible(probe, &row) &&
					   !snapshot_may_be_too_old(GetActiveSnapshot());

		ReleaseBuffer(leaf);
		if (visible)
			return true;
	}
	return scan_finds(probe, key);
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
