/*
 * check.h
 *		The work of a unique key's trigger: checking each new row.
 */
#ifndef UNIQUE_CHECK_H
#define UNIQUE_CHECK_H

#include "nodes/execnodes.h"
#include "storage/lockdefs.h"

/*
 * A transaction that checks a row holds the first on the partitioned index. DDL
 * that brings in unchecked rows takes the second, and so keeps out even those
 * that write straight to a partition.
 */
#define UNIQUE_WRITER_LOCK RowExclusiveLock
#define UNIQUE_DDL_LOCK ShareRowExclusiveLock

/* What one statement keeps from row to row, in the given context */
typedef struct UniqueCheck UniqueCheck;

extern UniqueCheck *unique_check_create(MemoryContext context);
extern void unique_check_row(UniqueCheck *check, Oid index, Oid table,
							 ItemPointer tid, TupleTableSlot *slot);
extern ExprState *unique_check_compile(Oid index, MemoryContext context,
									   bool only_inserts);

#endif /* UNIQUE_CHECK_H */
