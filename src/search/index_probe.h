/*
 * index_probe.h
 *		Asking a B-tree for a key directly, without the planner or executor.
 */
#ifndef INDEX_PROBE_H
#define INDEX_PROBE_H

#include "access/genam.h"
#include "executor/tuptable.h"

#include "metadata/index_tree.h"

/*
 * How many keys are looked up at once.  Each pins a leaf, and a backend tracks
 * only its first eight pins cheaply.
 */
#define INDEX_PROBE_GROUP 6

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

extern void index_probe_conditions(const IndexDef *def, Relation index,
								   const Key *key, ScanKey conditions);
extern void index_probe_begin(IndexProbe *probe, const IndexDef *def,
							  const LeafIndex *leaf);
extern bool index_probe_finds(IndexProbe *probe, const Key *key);
extern void index_probe_finds_each(IndexProbe *probe, const Key *keys,
								   int count, bool *found);
extern void index_probe_end(IndexProbe *probe);

#endif /* INDEX_PROBE_H */
