/*
 * counters.c
 *		Counts of lookups and of added names, for each slot of the registry.
 *
 * A process counts privately, and adds to the shared totals when its
 * transaction ends.  The lookup totals are striped over cache lines, so that
 * backends that run one lookup a transaction do not contend.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/shmem.h"
#include "utils/memutils.h"

#include "shmem/counters.h"
#include "base/settings.h"
#include "shmem/worker_queue.h"

#define STRIPES 64

/* A long COPY must not hide its names from the growth alarm. */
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
	pg_atomic_uint64
		growth_threshold; /* ask for a visit when names gets here */
	char padding[PG_CACHE_LINE_SIZE - 2 * sizeof(pg_atomic_uint64)];
} SharedCounts;

typedef struct PrivateCounts
{
	LookupCounts lookups;
	int names;
	Oid database;
	bool listed;
	struct PrivateCounts *next;
} PrivateCounts;

static SharedCounts *shared_counts;
static PrivateCounts *private_counts;
static PrivateCounts *unflushed;

Size
counters_shmem_size(void)
{
	return mul_size(setting_max_filters, sizeof(SharedCounts));
}

void
counters_shmem_init(void)
{
	bool found;

	if (private_counts == NULL)
		private_counts = MemoryContextAllocZero(
			TopMemoryContext, setting_max_filters * sizeof(PrivateCounts));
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

static inline PrivateCounts *
counts_to_raise(int slot)
{
	PrivateCounts *counts = &private_counts[slot];

	if (unlikely(!counts->listed))
	{
		counts->listed = true;
		counts->next = unflushed;
		unflushed = counts;
	}
	return counts;
}

LookupCounts *
counters_of_lookups(int slot)
{
	return &counts_to_raise(slot)->lookups;
}

void
counters_add_name(int slot, Oid database)
{
	PrivateCounts *counts = counts_to_raise(slot);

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

LookupCounts
counters_read_lookups(int slot)
{
	LookupCounts sum = {0, 0, 0};

	for (int i = 0; i < STRIPES; i++)
	{
		Stripe *stripe = &shared_counts[slot].stripes[i];

		sum.lookups += pg_atomic_read_u64(&stripe->lookups);
		sum.definitely_free += pg_atomic_read_u64(&stripe->definitely_free);
		sum.false_positives += pg_atomic_read_u64(&stripe->false_positives);
	}
	return sum;
}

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

int64
counters_read_names(int slot)
{
	return (int64) pg_atomic_read_u64(&shared_counts[slot].names);
}

/* The alarm goes off once.  Read the count afterwards: it may be past it. */
void
counters_set_growth_threshold(int slot, int64 names)
{
	pg_atomic_exchange_u64(&shared_counts[slot].growth_threshold, names);
}
