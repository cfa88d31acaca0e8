/*
 * btree_descent.c
 *		Going down a B-tree to a key's first entry, in steps.
 *
 * This is _bt_search(), but it stops before it reads the leaf.  In a big index
 * the leaf is not in the CPU cache, and reading it is much of the cost.  So a
 * caller with several keys can have their leaves fetched at once.
 *
 * As in _bt_search(), no lock is held between a parent and its child, and any
 * time may pass there.  If the child has been split or deleted, the key lies to
 * its right.  The active snapshot keeps the page from being recycled.
 */
#include "postgres.h"

#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "base/pause_point.h"
#include "lookup/btree_descent.h"

#define CACHE_LINE_BYTES 64

/* Enough for the header and the line pointers of a leaf with short keys */
#define PREFETCHED_HEAD_BYTES 1280

/* How many steps of a leaf's binary search descent_prefetch() covers */
#define PREFETCHED_STEPS 4

/* Builds a palloc'd insertion scan key. */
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

/* The offset may be one past the last: a prefetch of any address is harmless.
 */
static inline void
prefetch_entry(Page page, OffsetNumber offset)
{
	__builtin_prefetch(page + ItemIdGetOffset(PageGetItemId(page, offset)));
}

/*
 * Binary search for the first entry that is not below the key; returns the
 * offset past the last if there is none.  Each comparison prefetches both
 * entries that may be compared next.
 */
static OffsetNumber
search_page(Relation index, BTScanInsert sought, Page page, bool *equal)
{
	OffsetNumber low = P_FIRSTDATAKEY(BTPageGetOpaque(page));
	OffsetNumber high = OffsetNumberNext(PageGetMaxOffsetNumber(page));

	*equal = false;
	while (low < high)
	{
		OffsetNumber middle = low + (high - low) / 2;
		int32 order;

		prefetch_entry(page, low + (middle - low) / 2);
		prefetch_entry(page, middle + 1 + (high - middle - 1) / 2);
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

/* From a locked page, goes right to the one that covers the key, and locks it.
 */
static Buffer
move_right(Relation index, BTScanInsert sought, Buffer buffer)
{
	for (;;)
	{
		Page page = BufferGetPage(buffer);
		BTPageOpaque opaque = BTPageGetOpaque(page);

		if (!P_IGNORE(opaque) &&
			(P_RIGHTMOST(opaque) ||
			 _bt_compare(index, sought, page, P_HIKEY) <= 0))
			return buffer;
		if (P_RIGHTMOST(opaque))
			elog(ERROR, "the last page of a level of index \"%s\" is deleted",
				 RelationGetRelationName(index));
		buffer = _bt_relandgetbuf(index, buffer, opaque->btpo_next, BT_READ);
	}
}

/* Pins a leaf at or to the left of the key's, without reading it if it can. */
static Buffer
pin_leaf(Relation index, BTScanInsert sought)
{
	Buffer buffer = _bt_getroot(index, NULL, BT_READ);

	while (BufferIsValid(buffer))
	{
		OffsetNumber offset;
		BlockNumber child;
		bool equal;
		Page page;

		buffer = move_right(index, sought, buffer);
		page = BufferGetPage(buffer);
		if (P_ISLEAF(BTPageGetOpaque(page)))
		{
			_bt_unlockbuf(index, buffer);
			break;
		}

		/* An internal page's first entry is below every key. */
		offset = OffsetNumberPrev(search_page(index, sought, page, &equal));
		Assert(offset >= P_FIRSTDATAKEY(BTPageGetOpaque(page)));
		child = BTreeTupleGetDownLink(entry_at(page, offset));
		if (BTPageGetOpaque(page)->btpo_level == 1)
		{
			_bt_relbuf(index, buffer);
			return ReadBuffer(index, child);
		}
		buffer = _bt_relandgetbuf(index, buffer, child, BT_READ);
	}
	return buffer;
}

/*
 * Goes down to the key's leaf, pins it, and starts fetching its header and line
 * pointers.  The key's values must last until descent_end().
 */
void
descent_begin(Descent *descent, Relation index, const Key *key)
{
	Page page;

	Assert(ActiveSnapshotSet());

	pgstat_count_index_scan(index);
	descent->sought = search_key(index, key);
	descent->leaf = pin_leaf(index, descent->sought);
	if (!BufferIsValid(descent->leaf))
		return;

	page = BufferGetPage(descent->leaf);
	__builtin_prefetch(page + BLCKSZ - CACHE_LINE_BYTES);
	for (int i = 0; i < PREFETCHED_HEAD_BYTES; i += CACHE_LINE_BYTES)
		__builtin_prefetch(page + i);
	PAUSE_POINT("probe-pinned-leaf");
}

/* Prefetches the entries that search_page() may compare in its first steps. */
static void
prefetch_steps(Page page, OffsetNumber low, OffsetNumber high, int steps)
{
	OffsetNumber middle = low + (high - low) / 2;

	if (steps == 0 || low >= high)
		return;
	prefetch_entry(page, middle);
	prefetch_steps(page, low, middle, steps - 1);
	prefetch_steps(page, OffsetNumberNext(middle), high, steps - 1);
}

static void
lock_leaf(Relation index, Buffer leaf)
{
	_bt_lockbuf(index, leaf, BT_READ);
	_bt_checkpage(index, leaf);
}

/*
 * Starts fetching the entries that descent_search() compares first.  This is
 * optional, and pays only if there is other work to do meanwhile.
 */
void
descent_prefetch(const Descent *descent, Relation index)
{
	Page page;

	if (!BufferIsValid(descent->leaf))
		return;
	lock_leaf(index, descent->leaf);
	page = BufferGetPage(descent->leaf);
	if (!P_IGNORE(BTPageGetOpaque(page)))
	{
		prefetch_entry(page, P_HIKEY);
		prefetch_steps(page, P_FIRSTDATAKEY(BTPageGetOpaque(page)),
					   OffsetNumberNext(PageGetMaxOffsetNumber(page)),
					   PREFETCHED_STEPS);
	}
	_bt_unlockbuf(index, descent->leaf);
}

/*
 * Finds the key's first entry.  On DESCENT_FOUND, sets *row to where it points,
 * and the leaf that holds it stays pinned until descent_end().
 */
DescentResult
descent_search(Descent *descent, Relation index, ItemPointer row)
{
	DescentResult result = DESCENT_FOUND;
	OffsetNumber offset;
	bool equal;
	Page page;

	if (!BufferIsValid(descent->leaf))
		return DESCENT_ABSENT;
	lock_leaf(index, descent->leaf);
	descent->leaf = move_right(index, descent->sought, descent->leaf);
	page = BufferGetPage(descent->leaf);
	Assert(P_ISLEAF(BTPageGetOpaque(page)));
	offset = search_page(index, descent->sought, page, &equal);

	/* Equal entries may yet follow a dead one, or begin on the next leaf. */
	if (offset > PageGetMaxOffsetNumber(page) ||
		(equal && ItemIdIsDead(PageGetItemId(page, offset))))
		result = DESCENT_UNSURE;
	else if (!equal)
		result = DESCENT_ABSENT;
	else
		*row = *BTreeTupleGetHeapTID(entry_at(page, offset));
	_bt_unlockbuf(index, descent->leaf);
	return result;
}

/* Releases the descent's pin and memory. */
void
descent_end(Descent *descent)
{
	if (BufferIsValid(descent->leaf))
		ReleaseBuffer(descent->leaf);
	pfree(descent->sought);
}
