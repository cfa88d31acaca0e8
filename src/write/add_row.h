/*
 * add_row.h
 *		The trigger's work: adding each new row's key to its table's filters.
 */
#ifndef ADD_ROW_H
#define ADD_ROW_H

#include "executor/tuptable.h"

#include "shmem/filter_access.h"

/* What one statement keeps from row to row, in the given context */
typedef struct AddRowState AddRowState;

extern AddRowState *add_row_create_state(MemoryContext context);

extern void add_row_by_tid(AddRowState *state, Oid table, ItemPointer tid,
						   Claim *claim);

extern void add_row_from_slot(AddRowState *state, TupleTableSlot *slot,
							  Claim *claim);
extern void add_row_inserted(AddRowState *state, TupleTableSlot *slot,
							 CommandId command, Claim *claim);

#endif /* ADD_ROW_H */
