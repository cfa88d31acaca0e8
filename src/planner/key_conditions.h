/*
 * key_conditions.h
 *		Finding the conditions that fix a partitioned table's key.
 */
#ifndef KEY_CONDITIONS_H
#define KEY_CONDITIONS_H

#include "nodes/pathnodes.h"

#include "key/index_def.h"

extern List *key_conditions_in_query(PlannerInfo *root, Index varno,
									 Bitmapset **restricted);
extern List *key_conditions_match(PlannerInfo *root, Index varno,
								  const IndexDef *def, List *clauses);
extern bool key_conditions_include(List *conditions, Expr *clause);
extern Expr *key_condition_value(Node *condition);

#endif /* KEY_CONDITIONS_H */
