/*
 * key_rows.h
 *		Estimating the rows that key conditions find in a partitioned table.
 */
#ifndef KEY_ROWS_H
#define KEY_ROWS_H

#include "nodes/pathnodes.h"

#include "metadata/index_tree.h"

extern double key_rows_in_partition(const IndexDef *def, const LeafIndex *leaf,
									List *conditions);
extern double key_rows_count_keys(PlannerInfo *root, List *conditions);

#endif /* KEY_ROWS_H */
