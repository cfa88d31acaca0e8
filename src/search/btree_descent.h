/*
 * btree_descent.h
 *		Going down a B-tree to the first entries of several keys at once.
 */
#ifndef BTREE_DESCENT_H
#define BTREE_DESCENT_H

#include "utils/rel.h"

#include "key/encoding.h"

typedef struct Descent
{
	BTScanInsert sought;
	BlockNumber block; /* the page to pin next */
	Buffer buffer; /* pinned and not locked; invalid if the index is empty */
} Descent;

typedef enum DescentResult
{
	DESCENT_FOUND,
	DESCENT_ABSENT,
	DESCENT_UNSURE /* only an index scan can tell */
} DescentResult;

/*
 * A column of the key, which must not be null, as a scan key's argument.  It is
 * detoasted now, since each comparison would do so under a page's lock.
 */
static inline Datum
scan_key_argument(Relation index, const Key *key, int column)
{
	Datum value = key->values[column];

	return TupleDescAttr(RelationGetDescr(index), column)->attlen == -1
			   ? PointerGetDatum(PG_DETOAST_DATUM_PACKED(value))
			   : value;
}

extern void descent_go_down(Descent *descents, Relation index, const Key *keys,
							int count);
extern DescentResult descent_search(Descent *descent, Relation index,
									ItemPointer row);
extern void descent_end(Descent *descent);

#endif /* BTREE_DESCENT_H */
