/*
 * descent.c
 *		A short cut to a key's first entry in a B-tree.
 *
 * Setting up an index scan costs a good part of what the search does, and a
 * function cannot keep one from row to row as the executor can.  So we search
 * as an insertion would, and look at one entry.  Whatever that does not settle
 * is left to a real scan.  No predicate lock is taken.
 */
#include "postgres.h"

#include "pgstat.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "lookup/descent.h"

#define CACHE_LINE_BYTES 64

static BTScanInsert
search_key(Relation index, const Key *key)
{
	BTScanInsert sought = _bt_mkscankey(index, NULL);

	_bt_metaversion(index, &sought->heapkeyspace, &sought->allequalimage);
	sought->keysz = IndexRelationGetNumberOfKeyAttributes(index);
	for (int i = 0; i < sought->keysz; i++)
	{
		if (key->isnull[i])
			continue;
		sought->scankeys[i].sk_flags &= ~SK_ISNULL;
		sought->scankeys[i].sk_argument = key->values[i];
	}
	return sought;
}

/*
 * The first entry that is not below the key, or the offset past the last.  In
 * a big index the leaf is not in the processor's cache, so both entries that
 * the search may turn to next are fetched during each comparison.
 */
static OffsetNumber
search_leaf(Relation index, BTScanInsert sought, Page page, bool *equal)
{
	OffsetNumber low = P_FIRSTDATAKEY(BTPageGetOpaque(page));
	OffsetNumber high = OffsetNumberNext(PageGetMaxOffsetNumber(page));

	for (char *line = page; line < (char *) PageGetItemId(page, high);
		 line += CACHE_LINE_BYTES)
		__builtin_prefetch(line);

	*equal = false;
	while (low < high)
	{
		OffsetNumber middle = low + (high - low) / 2;
		int32 order;

		__builtin_prefetch(page + ItemIdGetOffset(PageGetItemId(
									  page, low + (middle - low) / 2)));
		__builtin_prefetch(page + ItemIdGetOffset(PageGetItemId(
									  page, middle + (high - middle) / 2)));
		order = _bt_compare(index, sought, page, middle);
		if (order > 0)
			low = OffsetNumberNext(middle);
		else
		{
			high = middle;
			*equal = order == 0;
		}
	}
	return low;
}

DescentResult
descend(Relation index, const Key *key, ItemPointer row, Buffer *leaf)
{
	BTScanInsert sought = search_key(index, key);
	DescentResult result;
	OffsetNumber offset;
	bool equal;
	Page page;

	pgstat_count_index_scan(index);
	_bt_freestack(_bt_search(index, NULL, sought, leaf, BT_READ));
	if (!BufferIsValid(*leaf))
	{
		pfree(sought);
		return DESCENT_ABSENT;
	}
	page = BufferGetPage(*leaf);
	offset = search_leaf(index, sought, page, &equal);
	pfree(sought);

	/* Equal entries may yet follow a dead one, or begin on the next leaf. */
	if (offset > PageGetMaxOffsetNumber(page) ||
		(equal && ItemIdIsDead(PageGetItemId(page, offset))))
		result = DESCENT_UNSURE;
	else if (!equal)
		result = DESCENT_ABSENT;
	else
	{
		*row = *BTreeTupleGetHeapTID(entry_at(page, offset));
		_bt_unlockbuf(index, *leaf);
		return DESCENT_FOUND;
	}
	_bt_relbuf(index, *leaf);
	return result;
}
