/*
 * btree_descent.h
 *		Going down a B-tree to the first entries of several keys at once.
 */
#ifndef BTREE_DESCENT_H
#define BTREE_DESCENT_H

#include "key/encoding.h"

typedef struct Descent
{
	BTScanInsert sought;
	Buffer buffer; /* pinned and not locked; invalid if the index is empty */
	uint32 level;  /* of that page; 0 for a leaf */
} Descent;

typedef enum DescentResult
{
	DESCENT_FOUND,
	DESCENT_ABSENT,
	DESCENT_UNSURE /* only an index scan can tell */
} DescentResult;

extern void descent_go_down(Descent *descents, Relation index, const Key *keys,
							int count);
extern DescentResult descent_search(Descent *descent, Relation index,
									ItemPointer row);
extern void descent_end(Descent *descent);

#endif /* BTREE_DESCENT_H */
