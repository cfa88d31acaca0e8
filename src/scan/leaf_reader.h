/*
 * leaf_reader.h
 *		Reading one partition's rows, as rows of its root table.
 */
#ifndef LEAF_READER_H
#define LEAF_READER_H

#include "access/attmap.h"
#include "access/genam.h"
#include "access/relscan.h"
#include "executor/tuptable.h"

typedef struct LeafReader
{
	Oid relid; /* first, for a hash table */
	Relation root;
	Relation table;
	AttrMap *columns; /* by the root's numbers; NULL if they are the same */
	TupleTableSlot *row;

	/* Either the first two are set, or the last, or none before the first start
	 */
	Relation index;
	IndexScanDesc index_scan;
	TableScanDesc table_scan;
} LeafReader;

extern void leaf_reader_open(LeafReader *reader, Relation root, Oid table);
extern void leaf_reader_start(LeafReader *reader, Oid index, Snapshot snapshot,
							  ScanKey keys, int key_count);
extern bool leaf_reader_next(LeafReader *reader);
extern void leaf_reader_store(const LeafReader *reader, List *columns,
							  TupleTableSlot *result);
extern void leaf_reader_close(LeafReader *reader);

#endif /* LEAF_READER_H */
