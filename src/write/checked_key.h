/*
 * checked_key.h
 *		A new row's key, for an index that calls user-defined functions.
 */
#ifndef CHECKED_KEY_H
#define CHECKED_KEY_H

#include "key/index_def.h"

/* What one statement keeps from row to row, for one index of one table */
typedef struct CheckedKeyState CheckedKeyState;

typedef enum KeyOutcome
{
	KEY_COMPUTED,
	KEY_NOT_INDEXED, /* the row does not satisfy the index's predicate */
	KEY_UNKNOWN		 /* the index may have got a key that we cannot compute */
} KeyOutcome;

extern CheckedKeyState *checked_key_create_state(const IndexDef *def, Oid table,
												 Oid leaf_index,
												 MemoryContext context);

extern KeyOutcome checked_key_recall(CheckedKeyState *state, HeapTuple row,
									 KeyBytes *bytes, bool *complete);

extern KeyOutcome checked_key_compute(CheckedKeyState *state, HeapTuple row,
									  KeyBytes *bytes, bool *complete);

#endif /* CHECKED_KEY_H */
