/*
 * policy.c
 *		When a filter is due to be built, and how big it should be.
 *
 * Every rule here is designed so that it no longer applies after the build that
 * it causes; otherwise builds would repeat forever.  Causes that keep coming
 * from outside are met with longer and longer pauses.  The functions work on a
 * FilterInfo, which is a private copy, and need no lock from the caller.
 */
#include "postgres.h"

#include <math.h>

#include "utils/timestamp.h"

#include "build/policy.h"
#include "metadata/registration.h"
#include "shmem/filter_access.h"

/* Smaller filters would save little memory, and be outgrown in a moment. */
#define MIN_CAPACITY 100000

/*
 * An automatic capacity has headroom for a share of the names, and a growth
 * build doubles that.  It starts when a smaller share of the capacity is left,
 * to be done before the rate suffers.  Both shares are scaled by size_factor().
 */
#define HEADROOM_SHARE 0.5
#define MARGIN_SHARE 0.2
#define SMALL_TABLE_NAMES 1000000
#define MIN_SIZE_FACTOR 0.18

/* A sample may overestimate the names by this factor. */
#define SAMPLING_ERROR 1.1

/* Rebuild to remove deleted names when at most this share is still indexed. */
#define MIN_LIVE_SHARE 0.75
#define MIN_DEAD_NAMES 100

/* After this many builds in quick succession, pauses begin, and double. */
#define FREE_REPEATS 8
#define FIRST_PAUSE_MS 1000
#define LONGEST_PAUSE_MS 60000

/* A build is a repeat if it starts this soon after it was allowed to. */
#define REPEAT_WINDOW_MS 2000

/* True if a built filter is due to grow, or is below the capacity asked for. */
static bool
needs_more_memory(const FilterInfo *info)
{
	return info->names >= info->record.grow_at ||
		   info->record.options.capacity > info->record.capacity;
}

/* True if the pool could give the filter enough more to be worth a rebuild. */
static bool
can_get_more_memory(const FilterInfo *info)
{
	return (double) registry_available_blocks(filter_id(&info->filter)) >
		   WORTHWHILE_GAIN * (double) info->size.blocks;
}

/*
 * True if a built filter is too small for its names or for the capacity asked
 * for, and the pool has no more to give it.
 */
bool
policy_is_memory_limited(const FilterInfo *info)
{
	return Max(info->names, info->record.options.capacity) >
			   info->record.capacity &&
		   !can_get_more_memory(info);
}

/*
 * The number of names at which to rebuild even without more memory.  Such a
 * build still helps: it removes deleted names and can use fewer hashes.
 */
static int64
doubling_point(const FilterInfo *info)
{
	return Max(2 * info->record.names + MIN_DEAD_NAMES, info->record.grow_at);
}

/* The number of names at which a built filter needs another worker run */
int64
policy_growth_threshold(const FilterInfo *info)
{
	return info->names < info->record.grow_at ? info->record.grow_at
											  : doubling_point(info);
}

/*
 * Returns why the filter must be built, or BUILD_NOT_DUE.  Never returns
 * BUILD_DELETED_NAMES, since that takes a sample of the index to decide.
 */
BuildCause
policy_build_cause(const FilterInfo *info, FilterOptions options)
{
	if (!info->has_bits)
		return BUILD_MISSING;
	if (info->build_requested)
		return BUILD_REQUESTED;
	if (info->record.options.rate != options.rate ||
		info->record.options.capacity != options.capacity)
		return BUILD_NEW_OPTIONS;
	if (needs_more_memory(info) &&
		(can_get_more_memory(info) || info->names >= doubling_point(info)))
		return BUILD_GROWTH;
	if (registry_can_improve_locator(filter_id(&info->filter)))
		return BUILD_LOCATOR;
	return BUILD_NOT_DUE;
}

/*
 * True if the statistics suggest that many of a built filter's names were
 * deleted.  They are cheap to read but not conclusive: ANALYZE leaves out dead
 * rows whose entries are still in the index, and a build would add those again.
 * So confirm with policy_holds_dead_names.
 */
bool
policy_may_hold_dead_names(const FilterInfo *info, double index_rows)
{
	int64 rows = info->record.rows + info->names - info->record.names;

	return index_rows <= MIN_LIVE_SHARE * (double) rows;
}

/*
 * True if a sample of the index shows enough deleted names to rebuild.
 * "names", the filter's count, must be read before the sample is taken, or
 * names added in between would look deleted.
 */
bool
policy_holds_dead_names(int64 names, ScanCounts sample)
{
	return (double) sample.names <= MIN_LIVE_SHARE * (double) names &&
		   names - sample.names >= MIN_DEAD_NAMES;
}

/*
 * Is 1 for a small table, and halves for each 16 times its size, down to a
 * floor near a billion names.  Headroom also lowers the false positive rate,
 * which is worth its memory while that is little.  The floor makes each growth
 * build enlarge the filter by a fixed share, so their total cost is linear.
 */
static double
size_factor(double names)
{
	return Max(pow(Max(names / SMALL_TABLE_NAMES, 1), -0.25), MIN_SIZE_FACTOR);
}

/*
 * The number of names to size a new filter for: the capacity asked for if the
 * names may fit in it, or else the sampled names plus headroom.
 */
int64
policy_capacity(const FilterInfo *info, FilterOptions options, BuildCause cause,
				ScanCounts sample)
{
	const BuildRecord *last = &info->record;
	double names = (double) sample.names;
	double fewest_names = sample.estimated ? names / SAMPLING_ERROR : names;
	double headroom;

	Assert(cause != BUILD_NOT_DUE);
	Assert(options.capacity >= 0);

	/*
	 * If the last build was already full, prefer its exact count to a sample.
	 */
	if (cause == BUILD_GROWTH && sample.estimated &&
		last->names >= last->grow_at)
		names = fewest_names = Max(names, (double) last->names);

	if (options.capacity != 0 && fewest_names <= (double) options.capacity)
		return options.capacity;

	headroom = HEADROOM_SHARE * size_factor(names) * names;
	if (cause == BUILD_GROWTH)
		headroom *= 2;
	return Max(MIN_CAPACITY, (int64) (names + headroom));
}

/*
 * The number of names at which a newly built filter is due to grow.  A capacity
 * that the user gave is kept until the names outnumber it.  The 2% of slack
 * keeps a table that hovers just below it from being scanned after every few
 * writes.
 */
int64
policy_grow_at(const BuildRecord *record)
{
	double capacity = (double) record->capacity;
	double margin = MARGIN_SHARE * size_factor(capacity) * capacity;

	if (record->capacity != record->options.capacity)
		return (int64) (capacity - margin);
	if (record->names > record->capacity)
		return record->names;
	return Max(record->capacity + 1, record->names + record->capacity / 50);
}

/* The blocks that each name takes at a false positive rate */
static double
blocks_per_name(double rate)
{
	return (double) bloom_size_for_rate(MAX_CAPACITY, rate).blocks /
		   (double) MAX_CAPACITY;
}

/* What a filter with these names asks of the pool, to hold "capacity" names */
FilterDemand
policy_demand(FilterOptions options, ScanCounts counts, int64 capacity)
{
	/* Kept here, since bloom_size_for_rate() remembers only its last rate. */
	static double at_worst_rate;

	if (at_worst_rate == 0)
		at_worst_rate = blocks_per_name(MAX_RATE);
	return (FilterDemand){
		.names = counts.names,
		.fewest_names = counts.estimated
							? (int64) ((double) counts.names / SAMPLING_ERROR)
							: counts.names,
		.blocks_per_name = blocks_per_name(options.rate),
		.least_blocks_per_name = at_worst_rate,
		.wanted_blocks = bloom_size_for_rate(capacity, options.rate).blocks,
		.capacity = capacity,
	};
}

/* What a built filter asks of the pool when no build is due */
FilterDemand
policy_demand_at_rest(const FilterInfo *info)
{
	FilterOptions options = info->record.options;
	ScanCounts counts = {.names = info->names};
	bool wants_more = needs_more_memory(info);
	FilterDemand demand = policy_demand(
		options, counts,
		wants_more ? policy_capacity(info, options, BUILD_GROWTH, counts)
				   : info->record.capacity);

	demand.wanted_blocks = Max(demand.wanted_blocks, info->size.blocks);
	if (!wants_more)
		demand.wanted_blocks =
			Max(demand.wanted_blocks, info->demand.wanted_blocks);
	demand.wants_more = wants_more;
	return demand;
}

/* True if a build for this demand would make a built filter bigger. */
bool
policy_enlarges(const FilterInfo *info, FilterDemand demand)
{
	return info->has_bits && demand.wanted_blocks > info->size.blocks &&
		   can_get_more_memory(info);
}

/*
 * Estimates how many distinct names a built filter holds, from how full its
 * bits are.  Its count can be far higher, because a name that is deleted and
 * inserted again is counted again.
 */
int64
policy_distinct_names(const FilterInfo *info, ScanCounts sample)
{
	double fill_per_name =
		1 - pow(1 - 1.0 / BLOOM_BLOCK_BITS, info->size.hashes);
	FilterInfo now;
	double fill;
	double names;

	/* Bits that have been moved or released may read as zeroes. */
	do
	{
		now = registry_describe(filter_id(&info->filter));
		if (!now.has_bits)
			return info->names;
		fill = filter_measure(&now.filter).fill;
	} while (!filter_is_unchanged(&now.filter));

	names = -log1p(-fill) * (double) info->size.blocks / fill_per_name;
	if (!sample.estimated)
		names = Max(names, (double) sample.names);
	return (int64) Min(names, (double) info->names);
}

/* True if a build that is due must wait, because there have been so many. */
bool
policy_is_paused(const FilterInfo *info, BuildCause cause)
{
	return cause != BUILD_REQUESTED && cause != BUILD_NEW_OPTIONS &&
		   GetCurrentTimestamp() < info->pace.paused_until;
}

/* The pace after a build that began at "started_at" and has just ended */
BuildPace
policy_pace_after_build(BuildPace pace, TimestampTz started_at)
{
	TimestampTz now = GetCurrentTimestamp();
	int repeats = started_at < pace.repeat_until ? pace.repeats + 1 : 1;
	int64 pause_ms = 0;

	if (repeats >= FREE_REPEATS)
		pause_ms = (int64) fmin(ldexp(FIRST_PAUSE_MS, repeats - FREE_REPEATS),
								LONGEST_PAUSE_MS);
	pace.repeats = repeats;
	pace.paused_until = TimestampTzPlusMilliseconds(now, pause_ms);
	pace.repeat_until = TimestampTzPlusMilliseconds(
		pace.paused_until + (now - started_at), REPEAT_WINDOW_MS);
	return pace;
}

/* The pace after a count of names was corrected, in place of a build */
BuildPace
policy_pace_after_recount(BuildPace pace)
{
	pace.paused_until =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), FIRST_PAUSE_MS);
	return pace;
}

/* The reason why a filter with this result is bypassed, or NULL if it is not */
const char *
policy_shortage_reason(BuildResult result)
{
	if (result == BUILD_RESULT_NO_SLOT)
		return "every filter slot is taken; raise username_bloom.max_filters and restart, or detach another filter";
	if (result == BUILD_RESULT_OUT_OF_MEMORY)
		return "there is no memory for the filter; raise username_bloom.max_memory and restart, or detach another filter";
	return NULL;
}
