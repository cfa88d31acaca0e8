/*
 * new_entries.h
 *		Recording the entries that this backend inserts into an index.
 */
#ifndef NEW_ENTRIES_H
#define NEW_ENTRIES_H

#include "access/itup.h"
#include "utils/relcache.h"

/*
 * What a caller keeps from one row of a statement to the next; zeroed at first
 */
typedef struct EntryCursor
{
	uint64 position; /* in this backend's sequence of recorded entries */
	ItemPointerData unknown_row; /* the last one whose entry was not known */
} EntryCursor;

extern bool new_entries_find(Relation index, ItemPointer row,
							 EntryCursor *cursor, IndexTuple *entry);

#endif /* NEW_ENTRIES_H */
