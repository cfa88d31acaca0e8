/*
 * index_probe.c
 *		Asking a B-tree for a key directly, without the planner or executor.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "lookup/descent.h"
#include "lookup/index_probe.h"

void
index_probe_begin(IndexProbe *probe, const IndexDef *def)
{
	*probe = (IndexProbe){.def = def, .visibility_map = InvalidBuffer};
	probe->table = table_open(def->table, NoLock);
	probe->index = index_open(def->index, NoLock);
}

/* The visibility map can stand in for the table while the leaf is pinned. */
static bool
is_visible(IndexProbe *probe, ItemPointer row)
{
	return VM_ALL_VISIBLE(probe->table, ItemPointerGetBlockNumber(row),
						  &probe->visibility_map) ||
		   table_index_fetch_tuple_check(probe->table, row, GetActiveSnapshot(),
										 NULL);
}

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

bool
index_probe_finds(IndexProbe *probe, const Key *key)
{
	DescentResult result = DESCENT_UNSURE;
	ItemPointerData row;
	Buffer leaf;

	if (!IsolationIsSerializable())
		result = descend(probe->index, key, &row, &leaf);
	if (result == DESCENT_ABSENT)
		return false;
	if (result == DESCENT_FOUND)
	{
		bool visible = is_visible(probe, &row);

		ReleaseBuffer(leaf);
		if (visible)
			return true;
	}
	return scan_finds(probe, key);
}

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
