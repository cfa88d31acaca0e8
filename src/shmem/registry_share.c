/*
 * registry_share.c
 *		Giving each filter its share of the slots and of the pool.
 *
 * pool_share.c computes the shares from what all filters demand.  A build that
 * needs memory enforces them: it invalidates the filters that hold more than
 * theirs, which are then rebuilt smaller.  It does not wait for their owners to
 * give anything up, since those could keep their tables locked.
 *
 * The Bloom filters' shares take no account of locators.  Those divide what is
 * left once every Bloom filter that has a share has all that it wants.
 */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "shmem/pool_share.h"
#include "shmem/registry_entry.h"

/* A locator is rebuilt once it could name a quarter of the wrong partitions. */
#define WORTHWHILE_HASHES 2

/* The blocks that the Bloom filter would use if it had the pool to itself */
static uint64
wanted_blocks(const Entry *entry)
{
	return Max(
		Max(entry->demand.wanted_blocks, entry->filter.current.size.blocks),
		(uint64) ceil((double) entry_names(entry) *
					  entry->demand.blocks_per_name));
}

/* The locator that a build would make if memory were no object */
static LocatorSize
ideal_locator(const Entry *entry)
{
	return locator_size_for_partitions(entry->demand.capacity,
									   entry->partitions);
}

/* Like wanted_blocks(), for the locator */
static uint64
wanted_locator_blocks(const Entry *entry)
{
	if (entry->demand.wanted_blocks == 0)
		return 0;
	return Max(pool_blocks_of_locator(ideal_locator(entry)),
			   pool_blocks_of_locator(entry->filter.current_locator.size));
}

/*
 * Returns every entry's share, as a palloc'd array in the order of the entries.
 * The entry "unlimited", if any, is taken to want the whole pool.
 */
static Claim *
compute_shares(const Entry *unlimited)
{
	Claim *claims = palloc0(sizeof(Claim) * registry->count);

	Assert(LWLockHeldByMe(registry->lock));
	foreach_entry(entry)
	{
		const FilterDemand *demand = &entry->demand;
		int64 names = entry_names(entry);
		bool has_memory = entry->current.blocks + entry->reserved.blocks > 0;

		if (demand->wanted_blocks == 0)
			continue;

		/* A sample's error alone must not take a slot from another filter. */
		claims[entry - registry->entries] = (Claim){
			.rank = has_memory ? 2 * names + 1 : 2 * demand->fewest_names,
			.least = Max(1, (uint64) ceil((double) names *
										  demand->least_blocks_per_name)),
			.needed = (uint64) ceil((double) names * demand->blocks_per_name),
			.wanted = entry == unlimited ? pool_blocks() : wanted_blocks(entry),
		};
	}
	pool_share(claims, registry->count, setting_max_filters, pool_blocks());
	return claims;
}

static const Claim *
claim_of(const Claim *claims, const Entry *entry)
{
	return &claims[entry - registry->entries];
}

/* Given the result of compute_shares(), returns the same for the locators. */
static Claim *
compute_locator_shares(const Claim *filters)
{
	Claim *claims = palloc0(sizeof(Claim) * registry->count);
	uint64 left = pool_blocks();

	foreach_entry(entry)
	{
		const Claim *filter = claim_of(filters, entry);
		uint64 wanted = wanted_locator_blocks(entry);

		if (filter->share == 0)
			continue;
		if (filter->share < filter->wanted)
			return claims;
		left -= filter->share;
		claims[entry - registry->entries] = (Claim){
			.rank = filter->rank,
			.least = pool_blocks_of_locator(locator_size_for_hashes(
				entry->demand.capacity, LOCATOR_MIN_HASHES)),
			.needed = wanted,
			.wanted = wanted,
		};
	}
	pool_share(claims, registry->count, registry->count, left);
	return claims;
}

/* The locator that a build would make within its share; perhaps none */
static LocatorSize
affordable_locator(const Claim *locators, const Entry *entry)
{
	return locator_size_within(entry->demand.capacity, entry->partitions,
							   claim_of(locators, entry)->share *
								   BLOOM_BLOCK_BYTES);
}

static bool
is_worth_rebuilding_for(const Entry *entry, LocatorSize size)
{
	return entry->current.blocks > 0 &&
		   size.hashes >=
			   entry->filter.current_locator.size.hashes + WORTHWHILE_HASHES;
}

/* *locators is NULL until the shares are needed, which they seldom are. */
static bool
can_improve_locator(const Entry *entry, const Claim **locators)
{
	if (!is_worth_rebuilding_for(entry, ideal_locator(entry)))
		return false;
	if (*locators == NULL)
		*locators = compute_locator_shares(compute_shares(NULL));
	return is_worth_rebuilding_for(entry, affordable_locator(*locators, entry));
}

/*
 * True if the filter is in use without a locator, or with a weak one, and a
 * build would give it a much better one.
 */
bool
registry_can_improve_locator(FilterId id)
{
	const Entry *entry = entry_lock(id, LW_SHARED);
	const Claim *locators = NULL;
	bool can_improve = entry != NULL && can_improve_locator(entry, &locators);

	entry_unlock();
	return can_improve;
}

/*
 * Records how many partitions a locator must tell apart.  With 0 the filter has
 * no use for one, and gives up any that it has.
 */
void
registry_set_partitions(FilterId id, int partitions)
{
	Entry *entry = entry_lock_existing(id);

	entry->partitions = partitions;
	if (partitions == 0)
		entry_release_locator(entry);
	entry_unlock();
}

/*
 * Records what a usable filter asks for.  Returns BUILD_RESULT_OK if it has a
 * share.  Otherwise says what is short, and takes the filter out of use.
 */
BuildResult
registry_set_demand(FilterId id, FilterDemand demand)
{
	Entry *entry = entry_lock_existing(id);
	const Claim *claim;

	Assert(demand.wanted_blocks > 0);
	entry->demand = demand;
	claim = claim_of(compute_shares(NULL), entry);
	if (claim->share == 0 && entry->current.blocks > 0)
		entry_invalidate(entry);
	entry_unlock();

	if (claim->share > 0)
		return BUILD_RESULT_OK;
	return claim->lacks_slot ? BUILD_RESULT_NO_SLOT
							 : BUILD_RESULT_OUT_OF_MEMORY;
}

/* Invalidates an unusable filter, and lets any other take its slot. */
void
registry_withdraw_demand(FilterId id)
{
	Entry *entry = entry_lock_existing(id);

	entry_invalidate(entry);
	entry->demand = (FilterDemand){0};
	entry_unlock();
}

/* The most blocks that a new build of the Bloom filter could get */
uint64
registry_available_blocks(FilterId id)
{
	Entry *entry = entry_lock(id, LW_SHARED);
	uint64 blocks = 0;

	/* Either can be more, since only a share that falls short is rounded. */
	if (entry != NULL)
	{
		uint64 if_unlimited = claim_of(compute_shares(entry), entry)->share;

		blocks = claim_of(compute_shares(NULL), entry)->share;
		blocks = Max(blocks, if_unlimited);
	}
	entry_unlock();
	return blocks;
}

/*
 * Makes a filter give up what exceeds its shares, and returns whether anything
 * did.  If only its locator is too big, its Bloom filter stays in use.
 */
static bool
limit_to_shares(Entry *entry, uint64 share, uint64 locator_share)
{
	uint64 current = pool_blocks_of_locator(entry->filter.current_locator.size);
	uint64 reserved = pool_blocks_of_locator(entry->reserved_locator);

	if (Max(entry->current.blocks - current,
			entry->reserved.blocks - reserved) > share)
	{
		entry_invalidate(entry);
		return true;
	}
	if (current > locator_share)
		entry_release_locator(entry);
	if (reserved > locator_share)
		entry->invalidations++; /* which cancels the build */
	return Max(current, reserved) > locator_share;
}

/* Limits the other filters to their shares, and has those rebuilt. */
static void
take_back_excess(const Claim *claims, const Claim *locators,
				 const Entry *builder)
{
	foreach_entry(entry)
	{
		if (entry == builder ||
			!limit_to_shares(entry, claim_of(claims, entry)->share,
							 claim_of(locators, entry)->share))
			continue;
		entry->due = true;
		worker_queue_request(entry->filter.id.database);
	}
}

/*
 * Gives the entry a free slot, or that of a filter without a share.  Returns
 * false if each such filter still has a build that is being cancelled.
 */
static bool
take_slot(const Claim *claims, Entry *builder)
{
	int slot = entry_find_free_slot();

	foreach_entry(entry)
	{
		if (slot == NO_SLOT && entry->filter.slot != NO_SLOT &&
			claim_of(claims, entry)->share == 0 && entry->reserved.blocks == 0)
		{
			slot = entry->filter.slot;
			entry_set_slot(entry, NO_SLOT);
		}
	}
	if (slot != NO_SLOT)
		entry_set_slot(builder, slot);
	return slot != NO_SLOT;
}

/*
 * Gets a build its slot, and takes from other filters what is not theirs.  Sets
 * the sizes in *bits to the build's share, with at most "wanted" blocks for the
 * Bloom filter.  Returns false if it has no share or slot now.
 */
bool
entry_claim_share(Entry *entry, uint64 wanted, FilterBits *bits)
{
	Claim *claims = compute_shares(NULL);
	Claim *locators = compute_locator_shares(claims);
	bool claimed = claim_of(claims, entry)->share > 0;

	*bits = (FilterBits){.bloom.size.blocks =
							 Min(wanted, claim_of(claims, entry)->share),
						 .locator.size = affordable_locator(locators, entry)};
	if (claimed)
	{
		take_back_excess(claims, locators, entry);
		claimed = entry->filter.slot != NO_SLOT || take_slot(claims, entry);
	}
	pfree(locators);
	pfree(claims);
	return claimed;
}

/* True if the last inspection left the filter waiting for a slot or memory. */
static bool
waits_for_room(const Entry *entry)
{
	BuildResult result = entry->filter.build_result;

	return result == BUILD_RESULT_NO_SLOT ||
		   result == BUILD_RESULT_OUT_OF_MEMORY ||
		   (result == BUILD_RESULT_OK && entry->demand.wants_more);
}

/*
 * Finds the filters whose wait is over: for a slot, for memory, or for a pause
 * to end.  Makes them due, and returns a list of their databases.
 */
List *
registry_wake_waiting(void)
{
	TimestampTz now = GetCurrentTimestamp();
	const Claim *claims = NULL;
	const Claim *locators = NULL;
	List *databases = NIL;
	int builds;

	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	builds = entry_count_builds(InvalidOid);
	foreach_entry(entry)
	{
		bool wake = false;

		if (entry->inspecting || entry->woken)
			continue;
		if (entry->filter.build_result == BUILD_RESULT_PAUSED)
			wake = now >= entry->pace.paused_until;
		else if (entry->filter.build_result == BUILD_RESULT_MEMORY_IN_USE)
			wake = builds == 0;
		else if (waits_for_room(entry))
		{
			if (claims == NULL)
				claims = compute_shares(NULL);
			wake = (double) claim_of(claims, entry)->share >
				   WORTHWHILE_GAIN * (double) entry->filter.current.size.blocks;
		}
		if (entry->filter.build_result == BUILD_RESULT_OK)
			wake |= can_improve_locator(entry, &locators);
		if (wake)
		{
			entry->due = entry->woken = true;
			databases = lappend_oid(databases, entry->filter.id.database);
		}
	}
	entry_unlock();
	return databases;
}

/* Returns a FilterSummary for each entry, in the current memory context. */
List *
registry_summarize(void)
{
	List *summaries = NIL;

	LWLockAcquire(registry->lock, LW_SHARED);
	foreach_entry(entry)
	{
		FilterSummary *summary;

		if (entry_is_free(entry))
			continue;
		summary = palloc(sizeof(FilterSummary));
		*summary = (FilterSummary){
			.database = entry->filter.id.database,
			.schema_name = entry->schema_name,
			.index_name = entry->index_name,
			.has_bits = entry->current.blocks > 0,
			.bypassed = entry->bypassed,
			.wanted_blocks =
				wanted_blocks(entry) + wanted_locator_blocks(entry),
			.held_blocks = entry->current.blocks + entry->reserved.blocks,
		};
		summaries = lappend(summaries, summary);
	}
	entry_unlock();
	return summaries;
}
