/*
 * journal.c
 *		The hashes most recently added to each filter that has been exported.
 *
 * Each filter slot has a ring buffer.  A position counts the hashes ever
 * appended to it.  Writers never wait for readers: they overwrite old entries,
 * and a reader checks afterwards whether what it copied was overwritten.
 */
#include "postgres.h"

#include "port/atomics.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "storage/spin.h"

#include "base/settings.h"
#include "shmem/journal.h"

typedef struct Journal
{
	slock_t mutex; /* protects position, and appending */
	uint64 position;
	uint64 hashes[JOURNAL_ENTRIES];
} Journal;

static Journal *journals;

/* The shared memory that the journals need */
Size
journal_shmem_size(void)
{
	return mul_size(setting_max_filters, sizeof(Journal));
}

/* Creates or attaches to the journals.  The caller holds AddinShmemInitLock. */
void
journal_shmem_init(void)
{
	bool found;

	Assert(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));
	journals = ShmemInitStruct("username_bloom journals", journal_shmem_size(),
							   &found);
	for (int slot = 0; !found && slot < setting_max_filters; slot++)
	{
		SpinLockInit(&journals[slot].mutex);
		journals[slot].position = 0;
	}
}

/* Appends a hash, overwriting the oldest.  Takes the journal's spinlock. */
void
journal_append(int slot, uint64 hash)
{
	Journal *journal = &journals[slot];

	Assert(slot >= 0 && slot < setting_max_filters);
	SpinLockAcquire(&journal->mutex);
	journal->hashes[journal->position++ % JOURNAL_ENTRIES] = hash;
	SpinLockRelease(&journal->mutex);
}

/* The position at which the next hash will be appended */
uint64
journal_position(int slot)
{
	Journal *journal = &journals[slot];
	uint64 position;

	Assert(slot >= 0 && slot < setting_max_filters);
	SpinLockAcquire(&journal->mutex);
	position = journal->position;
	SpinLockRelease(&journal->mutex);
	return position;
}

/* Copies the hashes between two positions; false if they were overwritten. */
bool
journal_read(int slot, uint64 from, uint64 to, uint64 *hashes)
{
	Assert(from <= to && to - from <= JOURNAL_ENTRIES);
	for (uint64 position = from; position < to; position++)
		*hashes++ = journals[slot].hashes[position % JOURNAL_ENTRIES];
	pg_read_barrier();
	return journal_position(slot) - from <= JOURNAL_ENTRIES;
}
