/*
 * filter_export.c
 *		Copying a filter's bits, and reading the hashes added since.
 *
 * An export first makes writers record their hashes in the filter's journal (a
 * ring buffer), then notes the journal's position, and only then copies the
 * bits.  A writer sets bits before it journals, so each key is in the copy, or
 * past that position, or both.
 *
 * The epoch is a random number that ties journal positions to one set of bits.
 * It is reset when those bits are released.
 */
#include "postgres.h"

#include "shmem/filter_access.h"
#include "shmem/filter_export.h"
#include "shmem/journal.h"
#include "shmem/registry_internal.h"

/*
 * Begins an export, filling in *export.  Returns false if the filter is not in
 * use for this index.
 */
bool
filter_export_begin(Filter *filter, FilterSource source, FilterExport *export)
{
	for (;;)
	{
		filter_refresh(filter);
		if (!filter_covers(filter, &source))
			return false;
		if (filter->journal_epoch != 0)
			break;
		registry_start_journal(filter->id);
	}
	*export = (FilterExport){
		.size = filter->current.size,
		.seed = filter->current.seed,
		.cursor = {filter->journal_epoch, journal_position(filter->slot)},
		.filter = *filter,
	};
	return true;
}

/*
 * Copies a range of blocks into "copy".  Returns false if the filter has been
 * replaced or invalidated since the export began; then discard the copy.
 */
bool
filter_export_copy(const FilterExport *export, uint64 first, uint64 blocks,
				   void *copy)
{
	Filter now;

	Assert(first + blocks <= export->size.blocks);
	memcpy(copy,
		   (char *) export->filter.current.words + first * BLOOM_BLOCK_BYTES,
		   blocks * BLOOM_BLOCK_BYTES);

	/* The epoch is reset before the memory can be reused. */
	registry_read(export->filter.id, &now);
	return now.journal_epoch == export->cursor.epoch;
}

/*
 * Returns the hashes added since the cursor, in the current memory context, and
 * advances it.  Returns NULL if the journal no longer has them all.  The handle
 * has just been refreshed.
 */
uint64 *
filter_export_changes(const Filter *filter, JournalCursor *cursor, int *count)
{
	uint64 from = cursor->position;
	uint64 *hashes;

	if (filter->journal_epoch == 0 || filter->journal_epoch != cursor->epoch)
		return NULL;
	cursor->position = journal_position(filter->slot);
	if (from > cursor->position || cursor->position - from > JOURNAL_ENTRIES)
		return NULL;

	*count = (int) (cursor->position - from);
	hashes = palloc(*count * sizeof(uint64));
	return journal_read(filter->slot, from, cursor->position, hashes) ? hashes
																	  : NULL;
}
