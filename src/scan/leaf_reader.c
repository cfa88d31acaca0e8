/*
 * leaf_reader.c
 *		Reading one partition's rows, as rows of its root table.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "scan/leaf_reader.h"

/* Opens a locked partition of "root", in the current memory context. */
void
leaf_reader_open(LeafReader *reader, Relation root, Oid table)
{
	Assert(relation_is_locked(table, AccessShareLock));

	*reader = (LeafReader){
		.relid = table, .root = root, .table = table_open(table, NoLock)};
	reader->columns = build_attrmap_by_name_if_req(
		RelationGetDescr(reader->table), RelationGetDescr(root), false);
	reader->row = table_slot_create(reader->table, NULL);
}

static void
end_scan(LeafReader *reader)
{
	if (reader->index != NULL)
	{
		index_endscan(reader->index_scan);
		index_close(reader->index, NoLock);
	}
	if (reader->table_scan != NULL)
		table_endscan(reader->table_scan);
	reader->index = NULL;
	reader->table_scan = NULL;
}

/*
 * Starts to search a locked index, or with InvalidOid to read the whole table.
 * The current memory context must last as long as the reader.
 */
void
leaf_reader_start(LeafReader *reader, Oid index, Snapshot snapshot,
				  ScanKey keys, int key_count)
{
	if (reader->index == NULL || RelationGetRelid(reader->index) != index)
		end_scan(reader);
	if (!OidIsValid(index))
	{
		reader->table_scan =
			table_beginscan(reader->table, snapshot, 0, NULL, SO_NONE);
		return;
	}
	if (reader->index == NULL)
	{
		Assert(relation_is_locked(index, AccessShareLock));
		reader->index = index_open(index, NoLock);
		reader->index_scan =
			index_beginscan(reader->table, reader->index, snapshot, NULL,
							key_count, 0, SO_NONE);
	}
	index_rescan(reader->index_scan, keys, key_count, NULL, 0);
}

/* A user column, by its number in the root table */
static inline Datum
get_column(const LeafReader *reader, int number, bool *isnull)
{
	return slot_getattr(
		reader->row,
		reader->columns != NULL ? reader->columns->attnums[number - 1] : number,
		isnull);
}

/* The row as a value of the root table's type */
static Datum
get_whole_row(const LeafReader *reader)
{
	TupleDesc description = RelationGetDescr(reader->root);
	Datum *values = palloc0(description->natts * sizeof(Datum));
	bool *isnull = palloc(description->natts * sizeof(bool));

	for (int i = 0; i < description->natts; i++)
	{
		isnull[i] = true;
		if (!TupleDescAttr(description, i)->attisdropped)
			values[i] = get_column(reader, i + 1, &isnull[i]);
	}
	return heap_copy_tuple_as_datum(
		heap_form_tuple(description, values, isnull), description);
}

/* Moves to the next row, and returns false if there is none. */
bool
leaf_reader_next(LeafReader *reader)
{
	if (reader->index == NULL)
		return table_scan_getnextslot(reader->table_scan, ForwardScanDirection,
									  reader->row);
	if (index_getnext_slot(reader->index_scan, ForwardScanDirection,
						   reader->row))
	{
		Assert(!reader->index_scan->xs_recheck);
		return true;
	}
	ExecClearTuple(reader->row);
	return false;
}

/*
 * Stores the current row in a virtual slot.  "columns" is a target list of the
 * root table's Vars.  Allocates in the current memory context.
 */
void
leaf_reader_store(const LeafReader *reader, List *columns,
				  TupleTableSlot *result)
{
	ExecClearTuple(result);
	for (int i = 0; i < list_length(columns); i++)
	{
		const TargetEntry *column = list_nth_node(TargetEntry, columns, i);
		AttrNumber number = castNode(Var, column->expr)->varattno;
		bool *isnull = &result->tts_isnull[i];

		*isnull = false;
		result->tts_values[i] =
			number > 0	 ? get_column(reader, number, isnull)
			: number < 0 ? slot_getsysattr(reader->row, number, isnull)
						 : get_whole_row(reader);
	}
	ExecStoreVirtualTuple(result);
}

/* Releases the reader's pins and memory, and keeps the locks. */
void
leaf_reader_close(LeafReader *reader)
{
	ExecDropSingleTupleTableSlot(reader->row);
	end_scan(reader);
	if (reader->columns != NULL)
		free_attrmap(reader->columns);
	table_close(reader->table, NoLock);
}
