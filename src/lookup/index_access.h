/*
 * index_access.h
 *		Answering for a key that the filter has not ruled out.
 */
#ifndef INDEX_ACCESS_H
#define INDEX_ACCESS_H

#include "lookup/lookup.h"
#include "search/index_probe.h"

/* State for reading the index; it starts out zeroed. */
typedef struct IndexAccess
{
	const LeafIndex *leaf; /* the index that "probe" has open, or NULL */
	bool has_own_snapshot;
	IndexProbe probe;
} IndexAccess;

extern bool index_access_finds(const Lookup *lookup, IndexAccess *access,
							   const Key *key);
extern void index_access_finds_each(Lookup *lookup, IndexAccess *access,
									const Key *keys, int count, bool *found);
extern void index_access_end(IndexAccess *access);

#endif /* INDEX_ACCESS_H */
