/*
 * key_search.h
 *		Finding the rows that have a key, in all of a table's partitions.
 */
#ifndef KEY_SEARCH_H
#define KEY_SEARCH_H

#include "executor/tuptable.h"
#include "utils/snapshot.h"

#include "filter/cached_filter.h"

/* A row that has the key */
typedef struct FoundRow
{
	Relation table;
	ItemPointerData
		entry; /* where the index entry points: a HOT chain's root */
	TupleTableSlot *slot;
} FoundRow;

/* Returns true to end the search.  It may be called twice for one row. */
typedef bool (*RowVisitor)(const FoundRow *row, void *arg);

typedef struct KeySearch
{
	const IndexDef *def; /* of a partitioned index */
	KeyEncoder *encoder;
	const Key *key;
	Snapshot snapshot;
	RowVisitor visit;
	void *arg;

	/* Unless NULL, the search ends at a locked table, and stores that here. */
	Oid *locked_table;
} KeySearch;

extern void key_search_report_uncovered(const IndexDef *def, Oid table);
extern bool key_search(const KeySearch *search);

#endif /* KEY_SEARCH_H */
