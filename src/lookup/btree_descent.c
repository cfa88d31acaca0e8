/*
 * btree_descent.c
 *		Going down a B-tree to the first entries of several keys at once.
 *
 * In a big index the lower pages are not in the CPU cache, and waiting for them
 * is most of a search's cost.  So this is _bt_search(), but all the keys go
 * down one level at a time, and their pages are fetched together.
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

/* How many steps of a binary search have their entries fetched together */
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
		sought->scankeys[i].sk_argument = scan_key_argument(index, key, i);
	}
	return sought;
}

/* Prefetches the entries that a binary search may compare in its next steps. */
static void
prefetch_steps(Page page, OffsetNumber low, OffsetNumber high, int steps)
{
	OffsetNumber middle = low + (high - low) / 2;

	if (low >= high)
		return;
	__builtin_prefetch(entry_at(page, middle));
	if (steps == 1)
		return;
	prefetch_steps(page, low, middle, steps - 1);
	prefetch_steps(page, OffsetNumberNext(middle), high, steps - 1);
}

/*
 * Binary search for the first entry that is not below the key; returns the
 * offset past the last if there is none.  prefetch_pages() has covered the
 * first steps.
 */
static OffsetNumber
search_page(Relation index, BTScanInsert sought, Page page, bool *equal)
{
	OffsetNumber low = P_FIRSTDATAKEY(BTPageGetOpaque(page));
	OffsetNumber high = OffsetNumberNext(PageGetMaxOffsetNumber(page));

	*equal = false;
	for (int step = 0; low < high; step++)
	{
		OffsetNumber middle = low + (high - low) / 2;
		int32 order;

		if (step == PREFETCHED_STEPS && !P_ISROOT(BTPageGetOpaque(page)))
			prefetch_steps(page, low, high, PREFETCHED_STEPS + 1);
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

/*
 * From a locked page, goes right to the one that covers the key, and locks it.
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

static void
lock_page(Relation index, Buffer buffer)
{
	_bt_lockbuf(index, buffer, BT_READ);
	_bt_checkpage(index, buffer);
}

/*
 * From a locked internal page, pins the child for the key, without reading it.
 */
static void
step_down(Descent *descent, Relation index)
{
	Buffer parent = move_right(index, descent->sought, descent->buffer);
	Page page = BufferGetPage(parent);
	OffsetNumber offset;
	BlockNumber child;
	bool equal;

	/* An internal page's first entry is below every key. */
	offset =
		OffsetNumberPrev(search_page(index, descent->sought, page, &equal));
	Assert(offset >= P_FIRSTDATAKEY(BTPageGetOpaque(page)));
	Assert(BTPageGetOpaque(page)->btpo_level == descent->level);
	child = BTreeTupleGetDownLink(entry_at(page, offset));
	_bt_relbuf(index, parent);
	descent->buffer = ReadBuffer(index, child);
	descent->level--;
}

/* Starts at the root, and goes one level down unless that is a leaf. */
static void
leave_root(Descent *descent, Relation index, const Key *key)
{
	pgstat_count_index_scan(index);
	*descent = (Descent){.sought = search_key(index, key)};
	descent->buffer = _bt_getroot(index, NULL, BT_READ);
	if (!BufferIsValid(descent->buffer))
		return;
	descent->level =
		BTPageGetOpaque(BufferGetPage(descent->buffer))->btpo_level;
	if (descent->level > 0)
		step_down(descent, index);
	else
		_bt_unlockbuf(index, descent->buffer);
}

/*
 * Fetches what search_page() reads first of each descent's page.  Each loop
 * needs what the one before has fetched.
 */
static void
prefetch_pages(const Descent *descents, Relation index, int count)
{
	for (int i = 0; i < count; i++)
	{
		__builtin_prefetch(BufferGetPage(descents[i].buffer));
		__builtin_prefetch(BufferGetPage(descents[i].buffer) + BLCKSZ - 1);
	}
	for (int i = 0; i < count; i++)
	{
		for (int at = CACHE_LINE_BYTES; at < PREFETCHED_HEAD_BYTES;
			 at += CACHE_LINE_BYTES)
			__builtin_prefetch(BufferGetPage(descents[i].buffer) + at);
	}
	for (int i = 0; i < count; i++)
	{
		Page page = BufferGetPage(descents[i].buffer);

		lock_page(index, descents[i].buffer);
		if (!P_IGNORE(BTPageGetOpaque(page)))
		{
			OffsetNumber first = P_FIRSTDATAKEY(BTPageGetOpaque(page));

			prefetch_steps(page, P_HIKEY, first, 1);
			prefetch_steps(page, first,
						   OffsetNumberNext(PageGetMaxOffsetNumber(page)),
						   PREFETCHED_STEPS);
		}
		_bt_unlockbuf(index, descents[i].buffer);
	}
}

/*
 * Takes a descent for each key down to its leaf, or to one to the left of that.
 * The keys' values must last until descent_end().
 */
void
descent_go_down(Descent *descents, Relation index, const Key *keys, int count)
{
	bool has_pages = true;
	bool moved = true;

	Assert(ActiveSnapshotSet());

	for (int i = 0; i < count; i++)
	{
		leave_root(&descents[i], index, &keys[i]);
		has_pages &= BufferIsValid(descents[i].buffer);
	}

	/* If the root was split meanwhile, they are not all on one level. */
	while (moved)
	{
		moved = false;
		PAUSE_POINT("probe-pinned-page");
		if (has_pages)
			prefetch_pages(descents, index, count);
		for (int i = 0; i < count; i++)
		{
			if (descents[i].level == 0)
				continue;
			lock_page(index, descents[i].buffer);
			step_down(&descents[i], index);
			moved = true;
		}
	}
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

	if (!BufferIsValid(descent->buffer))
		return DESCENT_ABSENT;
	lock_page(index, descent->buffer);
	descent->buffer = move_right(index, descent->sought, descent->buffer);
	page = BufferGetPage(descent->buffer);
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
	_bt_unlockbuf(index, descent->buffer);
	return result;
}

/* Releases the descent's pin and memory. */
void
descent_end(Descent *descent)
{
	if (BufferIsValid(descent->buffer))
		ReleaseBuffer(descent->buffer);
	pfree(descent->sought);
}
