/*
 * descent.h
 *		A short cut to a key's first entry in a B-tree.
 */
#ifndef DESCENT_H
#define DESCENT_H

#include "storage/buf.h"
#include "utils/relcache.h"

#include "key/encoding.h"

typedef enum DescentResult
{
	DESCENT_FOUND,
	DESCENT_ABSENT,
	DESCENT_UNSURE
} DescentResult;

/* When an entry is found, the caller must release its leaf, which is pinned. */
extern DescentResult descend(Relation index, const Key *key, ItemPointer row,
							 Buffer *leaf);

#endif /* DESCENT_H */
