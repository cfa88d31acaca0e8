/*
 * leaf_scan.c
 *		Reading every key of a B-tree from its leaf pages.
 *
 * The scan goes in key order, along the right links, as an index scan does.
 * Page splits and deletions only move keys rightwards, so it meets every entry
 * that was there when it began.  It includes dead and uncommitted entries,
 * because an old snapshot or a prepared transaction may need them, and so it
 * never reads the table.
 *
 * A right link stays valid only under a snapshot, which keeps its target from
 * being recycled.  We do not want to hold one for long, so between short
 * transactions we keep a resume point instead: a page's block number and its
 * high key.  Every key up to that one has been read.  If the block still holds
 * a live leaf with that high key then, whatever has happened meanwhile, the
 * remaining keys lie to its right.  If it does not, we fall back to the
 * previous resume point.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/compat.h"
#include "build/leaf_scan.h"

#define PAGES_PER_TRANSACTION 256
#define SAMPLED_PAGES 512

typedef struct ResumePoint
{
	BlockNumber block; /* P_NONE stands for the start of the index */
	IndexTuple high_key;
	ScanCounts counts;
	uint64 last_hash;
} ResumePoint;

/*
 * Sets up a scan that counts the keys it finds.  To have them added to "bloom",
 * set scan->bulk.  Its state lives in the current memory context, which must
 * outlast the scan's transactions.
 */
void
leaf_scan_init(LeafScan *scan, const KeyLayout *layout, Bloom bloom)
{
	*scan = (LeafScan){.bloom = bloom, .context = CurrentMemoryContext};
	scan->page_context = AllocSetContextCreate(
		CurrentMemoryContext, "username_bloom page", ALLOCSET_DEFAULT_SIZES);
	encoding_init(&scan->encoder, layout, CurrentMemoryContext);

	/* A small ring of buffers, so that a build does not flush the cache */
	scan->strategy = GetAccessStrategy(BAS_BULKREAD);
}

/*
 * Copies an index page, so that no buffer lock is held while hashing its keys.
 */
static void
copy_page(const LeafScan *scan, Relation index, BlockNumber block, Page copy)
{
	Buffer buffer = ReadBufferExtended(index, MAIN_FORKNUM, block, RBM_NORMAL,
									   scan->strategy);

	LockBuffer(buffer, BT_READ);
	if (!PageIsNew(BufferGetPage(buffer)))
		_bt_checkpage(index, buffer);
	memcpy(copy, BufferGetPage(buffer), BLCKSZ);
	UnlockReleaseBuffer(buffer);
}

static bool
is_live_at_level(Page page, uint32 level)
{
	return !PageIsNew(page) && !P_ISMETA(BTPageGetOpaque(page)) &&
		   !P_IGNORE(BTPageGetOpaque(page)) &&
		   BTPageGetOpaque(page)->btpo_level == level;
}

/* A KeySupplier for KeyBytes */
static bool
key_of_entry(void *arg, Oid index, KeyBytes *bytes, bool *is_new)
{
	*bytes = *(const KeyBytes *) arg;
	return true;
}

/* Counts the leaf's keys, and adds them to the bits if the scan has any. */
static void
read_leaf(LeafScan *scan, Relation index, Page page)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->page_context);
	OffsetNumber last = PageGetMaxOffsetNumber(page);
	Oid table = index->rd_index->indrelid;
	uint64_t hashes[MaxIndexTuplesPerPage];
	int count = 0;

	if (last > MaxIndexTuplesPerPage)
		ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
				errmsg("index page has too many entries"));

	for (OffsetNumber i = P_FIRSTDATAKEY(BTPageGetOpaque(page)); i <= last; i++)
	{
		IndexTuple entry = entry_at(page, i);
		KeyBytes key = encoding_of_entry(&scan->encoder, entry);
		uint64 hash = bloom_hash(&scan->bloom, key.data, key.length);

		/* A compressed key can be far bigger than its page. */
		CHECK_FOR_INTERRUPTS();

		if (scan->filter != NULL)
			filter_add(scan->filter, table, key_of_entry, &key, NULL);

		/* Equal keys are adjacent, so this counts each distinct key once. */
		if (hash != scan->last_hash || !scan->has_last_hash)
			hashes[count++] = hash;
		scan->last_hash = hash;
		scan->has_last_hash = true;
		scan->counts.rows +=
			BTreeTupleIsPosting(entry) ? BTreeTupleGetNPosting(entry) : 1;
	}
	if (scan->bulk != NULL)
		bulk_add_hashes(scan->bulk, table, hashes, count);
	scan->counts.names += count;

	MemoryContextSwitchTo(caller);
	MemoryContextReset(scan->page_context);
}

static BlockNumber
leftmost_block(Relation index, uint32 level)
{
	Buffer buffer = _bt_get_endpoint(index, level, false);
	BlockNumber block;

	if (!BufferIsValid(buffer))
		return P_NONE;
	block = BufferGetBlockNumber(buffer);
	UnlockReleaseBuffer(buffer);
	return block;
}

/*
 * Key order is random order on disk, so prefetch the leaves that the next page
 * of the level above points to.  This is only a hint, and we stop prefetching
 * if that page has been recycled.
 */
static void
prefetch_leaves(LeafScan *scan, Relation index)
{
	PGAlignedBlock copy;
	Page page = copy.data;

	if (--scan->leaves_prefetched > maintenance_io_concurrency ||
		scan->parent_to_prefetch == P_NONE)
		return;
	copy_page(scan, index, scan->parent_to_prefetch, page);
	scan->parent_to_prefetch = P_NONE;
	if (!is_live_at_level(page, 1))
		return;

	for (OffsetNumber i = P_FIRSTDATAKEY(BTPageGetOpaque(page));
		 i <= PageGetMaxOffsetNumber(page); i++)
	{
		PrefetchBuffer(index, MAIN_FORKNUM,
					   BTreeTupleGetDownLink(entry_at(page, i)));
		scan->leaves_prefetched++;
	}
	scan->parent_to_prefetch = BTPageGetOpaque(page)->btpo_next;
}

/* Saves the scan's position. "page" is the last one read; NULL at the start. */
static void
add_resume_point(LeafScan *scan, BlockNumber block, Page page)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->context);
	ResumePoint *point = palloc(sizeof(ResumePoint));

	*point = (ResumePoint){
		block, page != NULL ? CopyIndexTuple(entry_at(page, P_HIKEY)) : NULL,
		scan->counts, scan->last_hash};
	scan->resume_points = lappend(scan->resume_points, point);
	MemoryContextSwitchTo(caller);
}

/* True if the page is still a live leaf with the resume point's high key. */
static bool
is_resume_page(const ResumePoint *point, Page page)
{
	size_t size = IndexTupleSize(point->high_key);

	return is_live_at_level(page, 0) && !P_RIGHTMOST(BTPageGetOpaque(page)) &&
		   IndexTupleSize(entry_at(page, P_HIKEY)) == size &&
		   memcmp(entry_at(page, P_HIKEY), point->high_key, size) == 0;
}

/*
 * Goes back to the latest resume point that is still valid, and returns the
 * next block to read.  "page" is scratch space.
 */
static BlockNumber
resume(LeafScan *scan, Relation index, Page page)
{
	if (scan->resume_points == NIL)
	{
		add_resume_point(scan, P_NONE, NULL);
		scan->leaves_prefetched = 0;
		scan->parent_to_prefetch =
			maintenance_io_concurrency > 0 && _bt_getrootheight(index) > 0
				? leftmost_block(index, 1)
				: P_NONE;
	}

	for (;; scan->resume_points = list_delete_last(scan->resume_points))
	{
		const ResumePoint *point = llast(scan->resume_points);

		scan->counts = point->counts;
		scan->last_hash = point->last_hash;

		/* A locator needs the first key even if the last index ended with it.
		 */
		scan->has_last_hash = point->block != P_NONE;
		if (point->block == P_NONE)
			return leftmost_block(index, 0);
		copy_page(scan, index, point->block, page);
		if (is_resume_page(point, page))
			return BTPageGetOpaque(page)->btpo_next;
	}
}

/*
 * Reads about PAGES_PER_TRANSACTION more leaves.  Returns false at the end of
 * the index; the scan may then be used for another.  Needs an active snapshot,
 * and a lock on the index and its table.
 */
bool
leaf_scan_advance(LeafScan *scan, Relation index)
{
	PGAlignedBlock copy;
	Page page = copy.data;
	BlockNumber block = resume(scan, index, page);

	Assert(ActiveSnapshotSet());
	Assert(relation_is_locked(RelationGetRelid(index), AccessShareLock));
	Assert(relation_is_locked(index->rd_index->indrelid, AccessShareLock));

	for (int pages = 1; block != P_NONE; pages++)
	{
		CHECK_FOR_INTERRUPTS();
		prefetch_leaves(scan, index);
		copy_page(scan, index, block, page);
		scan->counts.pages++;
		if (PageIsNew(page) ||
			!(P_IGNORE(BTPageGetOpaque(page)) || is_live_at_level(page, 0)))
			ereport(ERROR, errcode(ERRCODE_INDEX_CORRUPTED),
					errmsg("block %u of index \"%s\" is not a leaf", block,
						   RelationGetRelationName(index)),
					errhint("Please REINDEX it."));

		if (!P_IGNORE(BTPageGetOpaque(page)))
		{
			read_leaf(scan, index, page);
			if (pages >= PAGES_PER_TRANSACTION &&
				!P_RIGHTMOST(BTPageGetOpaque(page)))
			{
				add_resume_point(scan, block, page);
				return true;
			}
		}
		block = BTPageGetOpaque(page)->btpo_next;
	}
	scan->resume_points = NIL;
	return false;
}

/* Gives up on the index before its end, so that another can be scanned. */
void
leaf_scan_abandon(LeafScan *scan)
{
	scan->resume_points = NIL;
}

/*
 * Estimates the index's distinct keys from a sample of its pages, and adds that
 * to the scan counts.  The planner's statistics could be far off.  Needs a lock
 * on the index and its table.
 */
void
leaf_scan_sample(LeafScan *scan, Relation index)
{
	BlockNumber blocks = RelationGetNumberOfBlocks(index);
	BlockNumber sampled = Min(blocks, SAMPLED_PAGES);
	ScanCounts total = scan->counts;
	PGAlignedBlock copy;

	Assert(scan->bulk == NULL && scan->filter == NULL);
	Assert(relation_is_locked(RelationGetRelid(index), AccessShareLock));

	scan->counts = (ScanCounts){0};
	scan->has_last_hash = false;
	for (BlockNumber i = 0; i < sampled; i++)
	{
		/*
		 * Pick one block at pseudo-random from each of "sampled" equal ranges.
		 */
		uint64 first = (uint64) blocks * i / sampled;
		uint64 length = (uint64) blocks * (i + 1) / sampled - first;

		CHECK_FOR_INTERRUPTS();
		copy_page(scan, index, first + murmurhash32(i) % length, copy.data);
		if (is_live_at_level(copy.data, 0))
			read_leaf(scan, index, copy.data);
	}
	if (sampled > 0)
		total.names += scan->counts.names * blocks / sampled;
	total.pages += blocks;
	total.estimated |= sampled < blocks;
	scan->counts = total;
}
