/*
 * new_entries.c
 *		Recording the entries that this backend inserts into an index.
 *
 * The executor computes a row's key, passes it to the index, and keeps no copy.
 * Computing it again is slow if it takes a user-defined function, and may give
 * another result.  So we point such an index's relcache entry to a copy of the
 * B-tree's IndexAmRoutine, whose aminsert also records the entry.
 *
 * This is only an optimization.  It starts with the second row that a backend
 * writes, and ends when the relcache entry is rebuilt, which keeps the routine
 * while the index is open.
 */
#include "postgres.h"

#include "access/amapi.h"
#include "access/nbtree.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "write/new_entries.h"

/* Enough for a row's entries in all of a table's recorded indexes */
#define KEPT_ENTRIES 8

typedef struct NewEntry
{
	Oid index;
	IndexTuple tuple; /* in TopMemoryContext */
} NewEntry;

static IndexAmRoutine recording_routine;

/* The entries from position "oldest" up to "next", by position modulo their
 * number */
static NewEntry entries[KEPT_ENTRIES];
static EntryPosition oldest = 1;
static EntryPosition next = 1;

static bool
insert_and_record(Relation index, Datum *values, bool *isnull, ItemPointer row,
				  Relation table, IndexUniqueCheck check, bool unchanged,
				  struct IndexInfo *info)
{
	bool result =
		btinsert(index, values, isnull, row, table, check, unchanged, info);
	IndexTuple tuple = index_form_tuple_context(RelationGetDescr(index), values,
												isnull, TopMemoryContext);
	NewEntry *entry = &entries[next++ % KEPT_ENTRIES];

	if (entry->tuple != NULL)
		pfree(entry->tuple);
	tuple->t_tid = *row;
	*entry = (NewEntry){RelationGetRelid(index), tuple};
	if (next - oldest > KEPT_ENTRIES)
		oldest++;
	return result;
}

/* Forgets what was recorded, since this index may have had entries that were
 * not. */
static void
start_recording(Relation index)
{
	if (index->rd_indam->aminsert != btinsert)
		return;
	recording_routine = *index->rd_indam;
	recording_routine.aminsert = insert_and_record;
	index->rd_indam = &recording_routine;
	oldest = ++next;
}

/*
 * Sets *entry to the entry that was just inserted into an open B-tree for this
 * row, or to NULL if none was.  Returns false if that is not known.  The entry
 * lasts until the next insertion.
 *
 * *position starts out as 0, and is kept by the caller from one row of a
 * statement to the next.
 */
bool
new_entries_find(Relation index, ItemPointer row, EntryPosition *position,
				 IndexTuple *entry)
{
	bool has_none = *position >= oldest;

	if (index->rd_indam != &recording_routine)
	{
		start_recording(index);
		*position = next;
		return false;
	}

	*entry = NULL;
	for (EntryPosition at = next - 1; at >= oldest && *entry == NULL; at--)
	{
		const NewEntry *recorded = &entries[at % KEPT_ENTRIES];

		if (recorded->index == RelationGetRelid(index) &&
			ItemPointerEquals(&recorded->tuple->t_tid, row))
			*entry = recorded->tuple;
	}
	*position = next;
	return *entry != NULL || has_none;
}
