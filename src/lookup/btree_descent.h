/*
 * btree_descent.h
 *		Going down a B-tree to a key's first entry, in steps.
 */
#ifndef BTREE_DESCENT_H
#define BTREE_DESCENT_H

#include "key/encoding.h"

typedef struct Descent
{
	BTScanInsert sought;
	Buffer leaf; /* pinned and not locked; invalid if the index is empty */
} Descent;

typedef enum DescentResult
{
	DESCENT_FOUND,
	DESCENT_ABSENT,
	DESCENT_UNSURE /* only an index scan can tell */
} DescentResult;

extern void descent_begin(Descent *descent, Relation index, const Key *key);
extern void descent_prefetch(const Descent *descent, Relation index);
extern DescentResult descent_search(Descent *descent, Relation index,
									ItemPointer row);
extern void descent_end(Descent *descent);

#endif /* BTREE_DESCENT_H */
