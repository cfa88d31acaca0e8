/*
 * recent_buffers.c
 *		Remembering which shared buffer holds an index page.
 *
 * ReadBuffer() finds a page through the buffer mapping table, with several CPU
 * cache misses that each wait for the one before and that we cannot prefetch.
 * So we keep an array of the buffers in which pages were last found.
 *
 * An entry is only a guess: pages share entries, nothing invalidates them, and
 * they are written without a lock.  ReadRecentBuffer() checks the buffer's tag.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "pgstat.h"
#include "port/pg_bitutils.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "storage/shmem.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "base/pause_point.h"
#include "shmem/recent_buffers.h"

/* Each holds a Buffer.  NULL if the library was not preloaded. */
static pg_atomic_uint32 *entries;

static inline uint32
entry_count(void)
{
	return pg_nextpower2_32(NBuffers);
}

/* The shared memory that the array needs */
Size
recent_buffers_shmem_size(void)
{
	return mul_size(entry_count(), sizeof(pg_atomic_uint32));
}

/* Creates or attaches to the array.  The caller holds AddinShmemInitLock. */
void
recent_buffers_shmem_init(void)
{
	bool found;

	Assert(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));
	entries = ShmemInitStruct("username_bloom recent buffers",
							  recent_buffers_shmem_size(), &found);
	if (found)
		return;
	for (uint32 i = 0; i < entry_count(); i++)
		pg_atomic_init_u32(&entries[i], InvalidBuffer);
}

/*
 * A page's entry, or NULL if it has none.  An index's pages have consecutive
 * entries, so that few cache lines hold them.
 */
static inline pg_atomic_uint32 *
entry_of(Relation index, BlockNumber block)
{
	uint32 first;

	if (entries == NULL || RelationUsesLocalBuffers(index))
		return NULL;
	first = murmurhash32(
		hash_combine(index->rd_locator.dbOid, index->rd_locator.relNumber));
	return &entries[(first + block) & (entry_count() - 1)];
}

/* Starts fetching the page's entry into the CPU cache. */
void
recent_buffers_prefetch(Relation index, BlockNumber block)
{
	__builtin_prefetch(entry_of(index, block));
}

/*
 * Returns the buffer that probably holds the page, or InvalidBuffer, and starts
 * fetching its descriptor.  It is not pinned, so use it only for prefetching.
 */
Buffer
recent_buffers_guess(Relation index, BlockNumber block)
{
	pg_atomic_uint32 *entry = entry_of(index, block);
	Buffer buffer = entry != NULL ? pg_atomic_read_u32(entry) : InvalidBuffer;

	if (BufferIsValid(buffer))
		__builtin_prefetch(GetBufferDescriptor(buffer - 1), 1);
	return buffer;
}

/*
 * True if ReadRecentBuffer() would treat this buffer as well as ReadBuffer().
 * Before PostgreSQL 19 it pins with PinBuffer_Locked(), which does not raise
 * the usage count, so a page in steady use could be evicted.
 * And it takes the header's spinlock, which scales badly on a page that others
 * are pinning.  An outdated answer costs only speed.
 */
static inline bool
suits_recent_read(Buffer buffer)
{
	uint64 state = buffer_state(GetBufferDescriptor(buffer - 1));

	return BUF_STATE_GET_USAGECOUNT(state) == BM_MAX_USAGE_COUNT &&
		   BUF_STATE_GET_REFCOUNT(state) == 0;
}

/* Pins a page of a locked index, as ReadBuffer() does. */
Buffer
recent_buffers_read(Relation index, BlockNumber block)
{
	pg_atomic_uint32 *entry = entry_of(index, block);
	Buffer recent;
	Buffer buffer;

	if (entry == NULL)
		return ReadBuffer(index, block);
	recent = pg_atomic_read_u32(entry);
	Assert(recent >= InvalidBuffer && recent <= NBuffers);
	if (BufferIsValid(recent) && suits_recent_read(recent) &&
		ReadRecentBuffer(index->rd_locator, MAIN_FORKNUM, block, recent))
	{
		PAUSE_POINT("pinned-recent-buffer");

		/* ReadRecentBuffer() counts the hit only for EXPLAIN. */
		pgstat_count_buffer_read(index);
		pgstat_count_buffer_hit(index);
		count_io_hit();
		return recent;
	}
	buffer = ReadBuffer(index, block);
	if (buffer != recent)
		pg_atomic_write_u32(entry, buffer);
	return buffer;
}
