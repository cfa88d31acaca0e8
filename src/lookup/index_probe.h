/*
 * index_probe.h
 *		Asking a B-tree for a key directly, without the planner or executor.
 */
#ifndef INDEX_PROBE_H
#define INDEX_PROBE_H

#include "access/genam.h"
#include "executor/tuptable.h"

#include "metadata/index_tree.h"

/* Holds pins and relations, so it may not outlast the SQL function's call. */
typedef struct IndexProbe
{
	const IndexDef *def;
	Relation table;
	Relation index;
	IndexScanDesc scan; /* or NULL, until one is needed */
	TupleTableSlot *slot;
	Buffer visibility_map;
} IndexProbe;

extern void index_probe_begin(IndexProbe *probe, const IndexDef *def,
							  const LeafIndex *leaf);
extern bool index_probe_finds(IndexProbe *probe, const Key *key);
extern void index_probe_end(IndexProbe *probe);

#endif /* INDEX_PROBE_H */
