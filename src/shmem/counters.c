/*
 * counters.c
 *		Counts of lookups and of added keys, for each filter slot.
 *
 * A process counts privately, and adds to the shared totals when its
 * transaction ends.  The lookup totals are striped over cache lines, so that
 * backends that run one lookup a transaction do not contend.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "base/settings.h"
#include "shmem/counters.h"
#include "shmem/worker_queue.h"

#define STRIPES 64

/* Flush this often, so that a long COPY can reach the growth threshold. */
#define NAMES_PER_FLUSH 256

typedef union Stripe
{
	struct
	{
		pg_atomic_uint64 lookups;
		pg_atomic_uint64 definitely_free;
		pg_atomic_uint64 false_positives;
	};
	char padding[PG_CACHE_LINE_SIZE];
} Stripe;

typedef struct SharedCounts
{
	Stripe stripes[STRIPES];
	pg_atomic_uint64 names;

	/* When "names" reaches this, a worker run is requested. */
	pg_atomic_uint64 growth_threshold;
	char padding[PG_CACHE_LINE_SIZE - 2 * sizeof(pg_atomic_uint64)];
} SharedCounts;

typedef struct PrivateCounts
{
	LookupCounts lookups;
	int names;
	Oid database;
	bool listed; /* is it in the "unflushed" list? */
	struct PrivateCounts *next;
} PrivateCounts;

static SharedCounts *shared_counts;
static PrivateCounts *private_counts;
static PrivateCounts *unflushed;

/* The shared memory that the counters need */
Size
counters_shmem_size(void)
{
	return mul_size(setting_max_filters, sizeof(SharedCounts));
}

static void
transaction_event(XactEvent event, void *arg)
{
	counters_flush();
}

/* Creates or attaches to the counters.  The caller holds AddinShmemInitLock. */
void
counters_shmem_init(void)
{
	bool found;

	Assert(LWLockHeldByMeInMode(AddinShmemInitLock, LW_EXCLUSIVE));
	if (private_counts == NULL)
	{
		private_counts = MemoryContextAllocZero(
			TopMemoryContext, setting_max_filters * sizeof(PrivateCounts));
		RegisterXactCallback(transaction_event, NULL);
	}
	shared_counts = ShmemInitStruct("username_bloom counters",
									counters_shmem_size(), &found);
	if (found)
		return;

	for (int slot = 0; slot < setting_max_filters; slot++)
	{
		SharedCounts *counts = &shared_counts[slot];

		for (int i = 0; i < STRIPES; i++)
		{
			pg_atomic_init_u64(&counts->stripes[i].lookups, 0);
			pg_atomic_init_u64(&counts->stripes[i].definitely_free, 0);
			pg_atomic_init_u64(&counts->stripes[i].false_positives, 0);
		}
		pg_atomic_init_u64(&counts->names, 0);
		pg_atomic_init_u64(&counts->growth_threshold, PG_UINT64_MAX);
	}
}

/* This process's counts for a slot, which the next flush will then include */
static inline PrivateCounts *
pending_counts(int slot)
{
	PrivateCounts *counts = &private_counts[slot];

	Assert(slot >= 0 && slot < setting_max_filters);
	if (unlikely(!counts->listed))
	{
		counts->listed = true;
		counts->next = unflushed;
		unflushed = counts;
	}
	return counts;
}

/*
 * Returns this process's lookup counts for the caller to increment.  Do not
 * keep the pointer: increments after the next counters_flush() could be missed.
 */
LookupCounts *
counters_of_lookups(int slot)
{
	return &pending_counts(slot)->lookups;
}

/* Counts one new key in this process's counts. */
void
counters_add_name(int slot, Oid database)
{
	PrivateCounts *counts = pending_counts(slot);

	counts->database = database;
	if (++counts->names == NAMES_PER_FLUSH)
		counters_flush();
}

static inline void
add_unless_zero(pg_atomic_uint64 *total, uint64 count)
{
	if (count != 0)
		pg_atomic_fetch_add_u64(total, (int64) count);
}

/*
 * Adds this process's counts to the shared totals, and requests a worker run
 * for a filter that has reached its growth threshold.  Raises no error, so it
 * is safe at commit and abort.
 */
void
counters_flush(void)
{
	while (unflushed != NULL)
	{
		PrivateCounts *mine = unflushed;
		SharedCounts *all = &shared_counts[mine - private_counts];
		Stripe *stripe = &all->stripes[MyProcPid % STRIPES];

		add_unless_zero(&stripe->lookups, mine->lookups.lookups);
		add_unless_zero(&stripe->definitely_free,
						mine->lookups.definitely_free);
		add_unless_zero(&stripe->false_positives,
						mine->lookups.false_positives);

		if (mine->names > 0)
		{
			uint64 names = pg_atomic_add_fetch_u64(&all->names, mine->names);
			uint64 growth_threshold =
				pg_atomic_read_u64(&all->growth_threshold);

			if (names >= growth_threshold &&
				pg_atomic_compare_exchange_u64(
					&all->growth_threshold, &growth_threshold, PG_UINT64_MAX))
				worker_queue_request(mine->database);
		}
		unflushed = mine->next;
		memset(mine, 0, sizeof(PrivateCounts));
	}
}

/* Sums the flushed lookup counts of a slot.  Needs no lock. */
LookupCounts
counters_read_lookups(int slot)
{
	LookupCounts sum = {0, 0, 0};

	Assert(slot >= 0 && slot < setting_max_filters);
	for (int i = 0; i < STRIPES; i++)
	{
		Stripe *stripe = &shared_counts[slot].stripes[i];

		sum.lookups += pg_atomic_read_u64(&stripe->lookups);
		sum.definitely_free += pg_atomic_read_u64(&stripe->definitely_free);
		sum.false_positives += pg_atomic_read_u64(&stripe->false_positives);
	}
	return sum;
}

/* Zeroes the shared lookup counts of a slot. */
void
counters_reset_lookups(int slot)
{
	for (int i = 0; i < STRIPES; i++)
	{
		Stripe *stripe = &shared_counts[slot].stripes[i];

		pg_atomic_write_u64(&stripe->lookups, 0);
		pg_atomic_write_u64(&stripe->definitely_free, 0);
		pg_atomic_write_u64(&stripe->false_positives, 0);
	}
}

/*
 * The number of keys ever counted in a slot.  It is not reset for a new filter
 * or build, so only the difference between two readings means anything.
 */
int64
counters_read_names(int slot)
{
	return (int64) pg_atomic_read_u64(&shared_counts[slot].names);
}

/*
 * Sets the count of keys at which a flush requests a worker run, once.  Read
 * the count afterwards: it may be past the threshold already.
 */
void
counters_set_growth_threshold(int slot, int64 names)
{
	pg_atomic_exchange_u64(&shared_counts[slot].growth_threshold, names);
}
