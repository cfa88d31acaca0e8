/*
 * wal_decode.c
 *		Finding the new index entry in a B-tree's WAL record.
 *
 * PostgreSQL does not promise to keep these records as they are.  All that we
 * assume of their layout is in this file.
 */
#include "postgres.h"

#include "access/nbtxlog.h"

#include "key/encoding.h"
#include "replay/wal_decode.h"

static inline uint8
kind_of(XLogReaderState *record)
{
	return XLogRecGetInfo(record) & ~XLR_INFO_MASK;
}

/*
 * True if the B-tree record is a leaf insertion or a leaf split.  No other
 * record brings a new key to a leaf: an insertion into a posting list repeats a
 * key that is there, and an index that is being built has a new file.
 */
bool
wal_has_new_key(XLogReaderState *record)
{
	uint8 kind = kind_of(record);

	return kind == XLOG_BTREE_INSERT_LEAF ||
		   ((kind == XLOG_BTREE_SPLIT_L || kind == XLOG_BTREE_SPLIT_R) &&
			((xl_btree_split *) XLogRecGetData(record))->level == 0);
}

/* The new entry in block 0, from the record's data or its full-page image */
static IndexTuple
entry_on_first_page(XLogReaderState *record, OffsetNumber offset)
{
	char *entry = XLogRecGetBlockData(record, 0, NULL);
	Page image;

	if (entry != NULL)
		return (IndexTuple) entry;
	image = palloc(BLCKSZ);
	if (!RestoreBlockImage(record, 0, image))
		elog(ERROR, "could not restore a page image");
	return entry_at(image, offset);
}

/*
 * The entry at "offset" of a split's new right page.  The record has all that
 * page's entries, last one first.
 */
static IndexTuple
entry_on_new_page(XLogReaderState *record, OffsetNumber offset)
{
	IndexTuple entries[MaxIndexTuplesPerPage];
	Size length;
	char *data = XLogRecGetBlockData(record, 1, &length);
	int count = 0;

	for (Size at = 0; at < length && count < (int) lengthof(entries); count++)
	{
		entries[count] = (IndexTuple) (data + at);
		at += MAXALIGN(IndexTupleSize(entries[count]));
	}
	if (offset < FirstOffsetNumber || offset > count)
		elog(ERROR, "a split's new entry is not on its page");
	return entries[count - offset];
}

/*
 * Returns the index tuple that the record inserts, or raises an error if it
 * cannot be decoded.  It points into the record, or into a page image in the
 * current memory context.
 */
IndexTuple
wal_new_entry(XLogReaderState *record)
{
	const xl_btree_split *split = (xl_btree_split *) XLogRecGetData(record);
	bool was_rightmost = !XLogRecHasBlockRef(record, 2);

	Assert(wal_has_new_key(record));
	if (kind_of(record) == XLOG_BTREE_INSERT_LEAF)
		return entry_on_first_page(
			record, ((xl_btree_insert *) XLogRecGetData(record))->offnum);

	/* The offsets are the old page's, which had no high key if rightmost. */
	if (kind_of(record) == XLOG_BTREE_SPLIT_L)
		return entry_on_first_page(record, split->newitemoff + was_rightmost);
	return entry_on_new_page(record,
							 split->newitemoff - split->firstrightoff +
								 (was_rightmost ? P_HIKEY : P_FIRSTKEY));
}
