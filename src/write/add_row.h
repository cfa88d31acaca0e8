/*
 * add_row.h
 *		The trigger's work: adding each new row's key to its table's filters.
 */
#ifndef ADD_ROW_H
#define ADD_ROW_H

#include "executor/tuptable.h"

/* What one statement keeps from row to row, in the given context */
typedef struct FeedSite FeedSite;

extern FeedSite *feed_make_site(MemoryContext context);

/* Safe with any table and place.  Both allocate in the current context. */
extern void feed_row_at(FeedSite *site, Oid table, ItemPointer place);

/* For the slot that the executor has just written and indexed */
extern void feed_slot(FeedSite *site, TupleTableSlot *slot);

#endif /* ADD_ROW_H */
