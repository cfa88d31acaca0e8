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

#include "storage/bufmgr.h"
#include "utils/rel.h"

#include "base/pause_point.h"
#include "search/btree_descent.h"
#include "shmem/recent_buffers.h"

/*
 * A search of a page first compares only entries whose offsets are multiples of
 * this, so that those can be fetched before it begins.
 */
#define COARSE_STRIDE 16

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

/*
 * Prefetches a page's header and special space.  Like prefetch_entries(), this
 * must be inlined: GCC removes the calls of a function that only prefetches.
 */
static pg_attribute_always_inline void
prefetch_ends(Buffer buffer)
{
	__builtin_prefetch(BufferGetPage(buffer));
	__builtin_prefetch(BufferGetPage(buffer) + BLCKSZ - 1);
}

/* Prefetches the entries at multiples of "stride", from low up to high - 1. */
static pg_attribute_always_inline void
prefetch_entries(Page page, int low, int high, int stride)
{
	for (int offset = TYPEALIGN(stride, low); offset < high; offset += stride)
		__builtin_prefetch(entry_at(page, offset));
}

/*
 * Binary search of a locked page for the first entry that is not below the key.
 * Returns the offset past the last if there is none.
 */
static OffsetNumber
search_page(Relation index, BTScanInsert sought, Page page, bool *equal)
{
	int low = P_FIRSTDATAKEY(BTPageGetOpaque(page));
	int high = OffsetNumberNext(PageGetMaxOffsetNumber(page));
	int stride = COARSE_STRIDE;

	*equal = false;
	while (low < high)
	{
		int middle;
		int32 order;

		if ((int) TYPEALIGN(stride, low) >= high)
		{
			stride = 1;
			prefetch_entries(page, low, high, stride);
		}
		middle =
			TYPEALIGN_DOWN(stride, (TYPEALIGN(stride, low) + high - 1) / 2);
		Assert(middle >= low && middle < high);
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

static void
lock_page(Relation index, Buffer buffer)
{
	_bt_lockbuf(index, buffer, BT_READ);
	_bt_checkpage(index, buffer);
}

/*
 * From the descent's page, goes right to the one that covers the key, and
 * leaves that locked.  Returns what search_page() finds there.
 *
 * No entry is above the high key, so that is compared only if the key is above
 * all entries.
 */
static OffsetNumber
search_level(Descent *descent, Relation index, bool *equal)
{
	lock_page(index, descent->buffer);
	for (;;)
	{
		Page page = BufferGetPage(descent->buffer);
		BTPageOpaque opaque = BTPageGetOpaque(page);

		if (!P_IGNORE(opaque))
		{
			OffsetNumber offset =
				search_page(index, descent->sought, page, equal);

			if (offset <= PageGetMaxOffsetNumber(page) || P_RIGHTMOST(opaque) ||
				_bt_compare(index, descent->sought, page, P_HIKEY) <= 0)
				return offset;
		}
		if (P_RIGHTMOST(opaque))
			elog(ERROR, "the last page of a level of index \"%s\" is deleted",
				 RelationGetRelationName(index));
		descent->buffer = _bt_relandgetbuf(index, descent->buffer,
										   opaque->btpo_next, BT_READ);
	}
}

/* Sets the descent's next page from a search of an internal page. */
static void
choose_child(Descent *descent, Relation index, Page page, OffsetNumber found)
{
	Assert(!P_ISLEAF(BTPageGetOpaque(page)));

	/* An internal page's first entry is below every key. */
	Assert(found > P_FIRSTDATAKEY(BTPageGetOpaque(page)));
	descent->block =
		BTreeTupleGetDownLink(entry_at(page, OffsetNumberPrev(found)));
	recent_buffers_prefetch(index, descent->block);
}

/*
 * Sets each descent's first page, and returns the level of those pages.  They
 * are children of the locked root, so that all keys share one lock on the root.
 *
 * A root that is a leaf is itself the first page.  So is one that has been
 * split and is still named by the metapage.  A key may then belong to its right
 * sibling, which is one step away on this level and many on the next.
 */
static uint32
start_at_root(Descent *descents, Relation index, Buffer root, int count)
{
	Page page = BufferGetPage(root);
	BTPageOpaque opaque = BTPageGetOpaque(page);
	bool equal;

	if (P_ISLEAF(opaque) || !P_RIGHTMOST(opaque))
	{
		for (int i = 0; i < count; i++)
			descents[i].block = BufferGetBlockNumber(root);
		return opaque->btpo_level;
	}
	for (int i = 0; i < count; i++)
		choose_child(&descents[i], index, page,
					 search_page(index, descents[i].sought, page, &equal));
	return opaque->btpo_level - 1;
}

/*
 * Pins each descent's next page, and fetches what search_page() reads of it
 * first.  Each loop needs what the one before has fetched.
 */
static void
pin_pages(Descent *descents, Relation index, int count)
{
	for (int i = 0; i < count; i++)
	{
		Buffer guess = recent_buffers_guess(index, descents[i].block);

		if (BufferIsValid(guess))
			prefetch_ends(guess);
	}
	for (int i = 0; i < count; i++)
	{
		descents[i].buffer = recent_buffers_read(index, descents[i].block);
		prefetch_ends(descents[i].buffer);
	}
	PAUSE_POINT("probe-pinned-page");
	for (int i = 0; i < count; i++)
	{
		Page page = BufferGetPage(descents[i].buffer);

		lock_page(index, descents[i].buffer);
		if (!P_IGNORE(BTPageGetOpaque(page)))
			prefetch_entries(page, P_FIRSTDATAKEY(BTPageGetOpaque(page)),
							 OffsetNumberNext(PageGetMaxOffsetNumber(page)),
							 COARSE_STRIDE);
		_bt_unlockbuf(index, descents[i].buffer);
	}
}

/* From a pinned internal page, chooses the child for the key, and unpins. */
static void
step_down(Descent *descent, Relation index)
{
	bool equal;
	OffsetNumber found = search_level(descent, index, &equal);

	choose_child(descent, index, BufferGetPage(descent->buffer), found);
	_bt_relbuf(index, descent->buffer);
}

/*
 * Takes a descent for each key down to its leaf, or to one to the left of that.
 * The keys' values must last until descent_end().
 */
void
descent_go_down(Descent *descents, Relation index, const Key *keys, int count)
{
	Buffer root;
	uint32 level;

	Assert(ActiveSnapshotSet());

	for (int i = 0; i < count; i++)
		descents[i] = (Descent){.sought = search_key(index, &keys[i])};
	root = _bt_getroot(index, NULL, BT_READ);
	if (!BufferIsValid(root))
		return;
	level = start_at_root(descents, index, root, count);
	_bt_relbuf(index, root);

	pin_pages(descents, index, count);
	for (; level > 0; level--)
	{
		for (int i = 0; i < count; i++)
			step_down(&descents[i], index);
		pin_pages(descents, index, count);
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
	offset = search_level(descent, index, &equal);
	page = BufferGetPage(descent->buffer);
	Assert(P_ISLEAF(BTPageGetOpaque(page)));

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
