/*
 * registry_memory.c
 *		Giving each filter its share of the slots and of the pool.
 *
 * pool_share.c computes the shares from what all filters demand.  A build that
 * needs memory enforces them: it invalidates the filters that hold more than
 * theirs, which are then rebuilt smaller.  It does not wait for their owners to
 * give anything up, since those could keep their tables locked.
 */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "shmem/pool_share.h"
#include "shmem/registry_entry.h"

#ifdef USE_ASSERT_CHECKING
static bool
extents_overlap(Extent a, Extent b)
{
	return Max(a.start, b.start) < Min(a.start + a.blocks, b.start + b.blocks);
}

/* True if the slot's reservation is inside the pool and overlaps nothing. */
static bool
reservation_is_valid(const Entry *owner)
{
	foreach_entry(entry)
	{
		if (extents_overlap(owner->reserved, entry->current) ||
			(entry != owner &&
			 extents_overlap(owner->reserved, entry->reserved)))
			return false;
	}
	return owner->reserved.start + owner->reserved.blocks <= pool_blocks();
}
#endif

/* Calls pool_list_gaps(), counting the current bits of "vacating" as free. */
static Extent *
list_gaps(const Entry *vacating, int *gap_count)
{
	Extent *used = palloc(sizeof(Extent) * 2 * setting_max_filters);
	int count = 0;
	Extent *gaps;

	Assert(LWLockHeldByMe(registry->lock));
	foreach_entry(entry)
	{
		if (entry->current.blocks > 0 && entry != vacating)
			used[count++] = entry->current;
		if (entry->reserved.blocks > 0)
			used[count++] = entry->reserved;
	}
	gaps = pool_list_gaps(used, count);
	pfree(used);
	*gap_count = count + 1;
	return gaps;
}

/* Calls pool_choose_gap(), counting the current bits of "vacating" as free. */
static Extent
find_gap(uint64 wanted, const Entry *vacating)
{
	int count;
	Extent *gaps = list_gaps(vacating, &count);
	Extent gap = pool_choose_gap(gaps, count, wanted);

	pfree(gaps);
	return gap;
}

/*
 * Returns the pool's free extents, as a palloc'd array.  They stay free while
 * the caller holds the allocation lock.
 */
Extent *
registry_list_gaps(int *count)
{
	Extent *gaps;

	Assert(LWLockHeldByMe(pool_allocation_lock));
	LWLockAcquire(registry->lock, LW_SHARED);
	gaps = list_gaps(NULL, count);
	entry_unlock();
	return gaps;
}

/* The blocks that the filter would use if it had the pool to itself */
static uint64
wanted_blocks(const Entry *entry)
{
	return Max(Max(entry->demand.wanted_blocks, entry->current.blocks),
			   (uint64) ceil((double) entry_names(entry) *
							 entry->demand.blocks_per_name));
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

/* The most blocks that a new build of the filter could get */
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

/* Invalidates the other filters that hold more than their shares. */
static void
take_back_excess(const Claim *claims, const Entry *builder)
{
	foreach_entry(entry)
	{
		uint64 share = claim_of(claims, entry)->share;

		if (entry == builder ||
			Max(entry->current.blocks, entry->reserved.blocks) <= share)
			continue;
		entry_invalidate(entry);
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

/* The builds that hold memory, in one database or in all for InvalidOid */
static int
count_builds(Oid database)
{
	int builds = 0;

	foreach_entry(entry) builds +=
		entry->reserved.blocks > 0 &&
		(!OidIsValid(database) || entry_is_of(entry, database));
	return builds;
}

/* The builds in progress, in one database or in all for InvalidOid */
int
registry_count_builds(Oid database)
{
	int builds;

	LWLockAcquire(registry->lock, LW_SHARED);
	builds = count_builds(database);
	entry_unlock();
	return builds;
}

/*
 * Returns the filter that follows the pool's first gap, or NULL if there is
 * none.  Sets *start to the start of that gap.  No build may hold memory.
 */
static Entry *
filter_after_first_gap(uint64 *start)
{
	Entry *next;

	Assert(count_builds(InvalidOid) == 0);
	for (*start = 0;; *start += next->current.blocks)
	{
		next = NULL;
		foreach_entry(entry)
		{
			if (entry->current.blocks > 0 && entry->current.start >= *start &&
				(next == NULL || entry->current.start < next->current.start))
				next = entry;
		}
		if (next == NULL || next->current.start > *start)
			return next;
	}
}

/*
 * Moves the filter that follows the pool's first gap to the start of that gap.
 * Returns false if there is none.  Lets go of the registry's lock in between.
 *
 * The generation advances first.  So a writer either set its bits before the
 * copy, or sets them again once it has got the lock and the new address.  A
 * reader likewise discards what it read meanwhile.
 */
static bool
close_first_gap(void)
{
	uint64 start;
	Entry *next = filter_after_first_gap(&start);
	uint64 blocks;

	Assert(LWLockHeldByMe(pool_allocation_lock));
	if (next == NULL)
		return false;

	/* Make the gap resident first, so that lookups do not wait for that. */
	blocks = Min(next->current.blocks, next->current.start - start);
	entry_unlock();
	memset(pool_address(start), 0, blocks * BLOOM_BLOCK_BYTES);
	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	next = filter_after_first_gap(&start);
	if (next == NULL)
		return true;

	advance_generation();
	memmove(pool_address(start), pool_address(next->current.start),
			next->current.blocks * BLOOM_BLOCK_BYTES);
	next->current.start = start;
	next->filter.current.words = pool_address(start);

	/* An export that goes on with the old address must give up. */
	next->filter.journal_epoch = 0;
	return true;
}

/*
 * Makes a gap for a build of up to "wanted" blocks, and returns how many it may
 * have; 0 if it must wait for another build to end.  Releases the filter's own
 * bits if there is no gap beside them.  Lets go of the lock after each filter
 * that it moves, so that lookups and writers wait for one move at most.
 */
static uint64
make_room(Entry **builder, uint64 wanted)
{
	FilterId id = (*builder)->filter.id;

	for (;;)
	{
		Entry *entry = *builder;
		Claim *claims = compute_shares(NULL);
		uint64 blocks = Min(wanted, claim_of(claims, entry)->share);

		if (blocks == 0)
			return 0;
		take_back_excess(claims, entry);
		if (entry->filter.slot == NO_SLOT && !take_slot(claims, entry))
			return 0;
		if (find_gap(blocks, entry).blocks >= blocks)
			return blocks;
		if (count_builds(InvalidOid) > 0)
			return 0;

		entry_release_current(entry);
		if (!close_first_gap())
			return 0;
		entry_unlock();
		pfree(claims);
		*builder = entry_lock_existing(id);
	}
}

/*
 * Reserves the filter's share for a build, up to "wanted" blocks, in addition
 * to the current bits if possible.  The result's "words" is NULL if it cannot
 * be had now.  The postmaster, which loads saved filters, gets "wanted" or
 * nothing, and takes nothing from other filters.
 */
Bloom
registry_reserve(FilterId id, uint64 wanted)
{
	uint64 blocks = wanted;
	Entry *entry;
	Bloom reserved = {0};
	Extent gap;

	LWLockAcquire(pool_allocation_lock, LW_EXCLUSIVE);
	entry = entry_lock_existing(id);
	Assert(entry->reserved.blocks == 0);
	if (IsUnderPostmaster)
		blocks = make_room(&entry, wanted);
	if (blocks > 0 && find_gap(blocks, entry).blocks >= blocks)
	{
		if (find_gap(blocks, NULL).blocks < blocks)
			entry_release_current(entry);
		gap = find_gap(blocks, NULL);
		entry->reserved = (Extent){gap.start, blocks};

		/* Use the far end, so that freeing the old bits leaves one gap. */
		if (entry->current.blocks > 0 && entry->current.start < gap.start)
			entry->reserved.start += gap.blocks - blocks;
		Assert(reservation_is_valid(entry));
		entry->progress = 0;
		reserved.words = pool_address(entry->reserved.start);
		reserved.size.blocks = blocks;
	}
	entry_unlock();
	LWLockRelease(pool_allocation_lock);
	return reserved;
}

/* Releases memory that a build reserved and did not put in use, if any. */
void
registry_release_reservation(FilterId id)
{
	Entry *entry = entry_lock(id, LW_EXCLUSIVE);

	if (entry != NULL && entry->reserved.blocks > 0)
	{
		Assert(entry_may_build(id));
		advance_generation();
		entry->reserved = (Extent){0, 0};
		entry->filter.next = (Bloom){0};
	}
	entry_unlock();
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
	List *databases = NIL;
	int builds;

	LWLockAcquire(registry->lock, LW_EXCLUSIVE);
	builds = count_builds(InvalidOid);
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
				   WORTHWHILE_GAIN * (double) entry->current.blocks;
		}
		if (wake)
		{
			entry->due = entry->woken = true;
			databases = lappend_oid(databases, entry->filter.id.database);
		}
	}
	entry_unlock();
	return databases;
}

/* Reports how many slots and blocks are in use, over all databases. */
RegistryUsage
registry_usage(void)
{
	RegistryUsage usage = {.total_blocks = pool_blocks()};

	LWLockAcquire(registry->lock, LW_SHARED);
	foreach_entry(entry)
	{
		usage.filters += entry->filter.slot != NO_SLOT;
		usage.used_blocks += entry->current.blocks + entry->reserved.blocks;
	}
	usage.largest_gap = find_gap(PG_UINT64_MAX, NULL).blocks;
	entry_unlock();
	return usage;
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
			.wanted_blocks = wanted_blocks(entry),
			.held_blocks = entry->current.blocks + entry->reserved.blocks,
		};
		summaries = lappend(summaries, summary);
	}
	entry_unlock();
	return summaries;
}
