/*
 * new_entries.h
 *		Recording the entries that this backend inserts into an index.
 */
#ifndef NEW_ENTRIES_H
#define NEW_ENTRIES_H

#include "access/itup.h"
#include "utils/relcache.h"

/* A point in this backend's sequence of recorded entries; 0 is before all. */
typedef uint64 EntryPosition;

extern bool new_entries_find(Relation index, ItemPointer row,
							 EntryPosition *position, IndexTuple *entry);

#endif /* NEW_ENTRIES_H */
