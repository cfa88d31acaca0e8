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

/* A ring of the entries from position "oldest" up to "next" */
static NewEntry entries[KEPT_ENTRIES];
static uint64 oldest = 1;
static uint64 next = 1;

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

/* Also forgets what was recorded, which lacks this index's entries so far. */
static void
start_recording(Relation index)
{
	oldest = ++next;
	if (index->rd_indam->aminsert != btinsert)
		return;
	recording_routine = *index->rd_indam;
	recording_routine.aminsert = insert_and_record;
	index->rd_indam = &recording_routine;
}

/*
 * Sets *entry to the entry that was just inserted into an open B-tree for this
 * row, or to NULL if none was.  Returns false if that is not known.  The entry
 * lasts until the next insertion.
 */
bool
new_entries_find(Relation index, ItemPointer row, EntryCursor *cursor,
				 IndexTuple *entry)
{
	/* A caller that retries asks about the same row again. */
	bool is_known = index->rd_indam == &recording_routine &&
					cursor->position >= oldest &&
					memcmp(row, &cursor->unknown_row, sizeof(*row)) != 0;

	if (index->rd_indam != &recording_routine)
		start_recording(index);

	*entry = NULL;
	for (uint64 at = next - 1; at >= oldest && *entry == NULL; at--)
	{
		const NewEntry *recorded = &entries[at % KEPT_ENTRIES];

		if (recorded->index == RelationGetRelid(index) &&
			ItemPointerEquals(&recorded->tuple->t_tid, row))
			*entry = recorded->tuple;
	}
	cursor->position = next;
	if (*entry != NULL || is_known)
		return true;
	cursor->unknown_row = *row;
	return false;
}
