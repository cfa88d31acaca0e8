/*
 * conflict.h
 *		Deciding which of the writers of one key may keep its row.
 */
#ifndef CONFLICT_H
#define CONFLICT_H

#include "storage/itemptr.h"

#include "key/key_eval.h"

extern void conflict_wait_for_locks(Oid root, Oid index, LOCKMODE index_mode,
									Oid table, ItemPointer own_row);
extern bool conflict_exists(KeyEvaluator *evaluator, const Key *key, Oid table,
							ItemPointer own_row);

#endif /* CONFLICT_H */
