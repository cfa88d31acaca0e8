/*
 * index_probe.h
 *		Asking a B-tree for a key directly, without the planner or executor.
 */
#ifndef INDEX_PROBE_H
#define INDEX_PROBE_H

#include "access/genam.h"
#include "executor/tuptable.h"

#include "key/index_def.h"

/* Holds pins and relations, so it may not outlast the SQL function's call. */
typedef struct Probe
{
	const IndexShape *shape;
	Relation table;
	Relation index;
	IndexScanDesc scan; /* or NULL, until one is needed */
	TupleTableSlot *slot;
	Buffer visibility_map;
} Probe;

/* The caller has locked the table and the index. */
extern void probe_begin(Probe *probe, const IndexShape *shape);
extern bool probe_finds(Probe *probe, const Key *key);
extern void probe_end(Probe *probe);

#endif /* INDEX_PROBE_H */
