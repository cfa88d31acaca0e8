/*
 * probe.c
 *		Asking a B-tree for a key directly, without the planner or executor.
 */
#include "postgres.h"

#include "access/relscan.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/visibilitymap.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "compat.h"
#include "probe.h"

void
probe_begin(Probe *probe, const IndexShape *shape)
{
	*probe = (Probe){.shape = shape, .visibility_map = InvalidBuffer};
	probe->table = table_open(shape->table, NoLock);
	probe->index = index_open(shape->index, NoLock);
	probe->scan =
		index_beginscan(probe->table, probe->index, GetActiveSnapshot(), NULL,
						shape->layout.part_count, 0);

	/* This keeps the leaf pinned, which makes the visibility map reliable. */
	probe->scan->xs_want_itup = true;
}

static bool
row_is_visible(Probe *probe, ItemPointer row)
{
	/* SERIALIZABLE has to lock the row that it read. */
	if (!IsolationIsSerializable() &&
		VM_ALL_VISIBLE(probe->table, ItemPointerGetBlockNumber(row),
					   &probe->visibility_map))
		return true;
	if (probe->slot == NULL)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(GetMemoryChunkContext(probe->scan));

		probe->slot = table_slot_create(probe->table, NULL);
		MemoryContextSwitchTo(caller);
	}
	return index_fetch_heap(probe->scan, probe->slot);
}

bool
probe_finds(Probe *probe, const Key *key)
{
	int part_count = probe->shape->layout.part_count;
	ScanKeyData conditions[INDEX_MAX_KEYS];
	ItemPointer row;

	for (int i = 0; i < part_count; i++)
	{
		const ShapePart *part = &probe->shape->parts[i];
		AttrNumber column = (AttrNumber) (i + 1);

		if (key->isnull[i])
			ScanKeyEntryInitialize(&conditions[i], SK_ISNULL | SK_SEARCHNULL,
								   column, InvalidStrategy, InvalidOid,
								   InvalidOid, InvalidOid, 0);
		else
			ScanKeyEntryInitialize(&conditions[i], 0, column,
								   BTEqualStrategyNumber, part->operand_type,
								   part->collation, part->equality_function,
								   key->values[i]);
	}
	index_rescan(probe->scan, conditions, part_count, NULL, 0);

	while ((row = index_getnext_tid(probe->scan, ForwardScanDirection)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if (row_is_visible(probe, row))
			return true;
	}
	return false;
}

void
probe_end(Probe *probe)
{
	if (probe->slot != NULL)
		ExecDropSingleTupleTableSlot(probe->slot);
	if (BufferIsValid(probe->visibility_map))
		ReleaseBuffer(probe->visibility_map);
	index_endscan(probe->scan);
	index_close(probe->index, NoLock);
	table_close(probe->table, NoLock);
}
