/*
 * policy.c
 *		When a filter is due to be built, and how big it should be.
 *
 * Every rule here is designed so that it no longer applies after the build that
 * it causes; otherwise builds would repeat forever.  The functions work on a
 * FilterInfo, which is a private copy, and need no lock from the caller.
 */
#include "postgres.h"

#include "build/policy.h"
#include "shmem/filter_access.h"

/* Smaller filters would save little memory, and be outgrown in a moment. */
#define MIN_CAPACITY 100000

/* Automatic capacity as a multiple of the names: normally, and when growing */
#define HEADROOM 1.5
#define GROWTH_HEADROOM 2.0

/* Grow at this share of the capacity, to be done before the rate suffers. */
#define GROWTH_POINT 0.8

/* A rebuild for less extra room than this is not worth its cost. */
#define WORTHWHILE_GAIN 1.1

/* A sample may overestimate the names by this factor. */
#define SAMPLING_ERROR 1.1

/* Rebuild to remove deleted names when at most this share is still indexed. */
#define MIN_LIVE_SHARE 0.75
#define MIN_DEAD_NAMES 100

/* True if a built filter is due to grow, or is below the capacity asked for. */
bool
policy_needs_more_memory(const FilterInfo *info)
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
	if (policy_needs_more_memory(info) &&
		(can_get_more_memory(info) || info->names >= doubling_point(info)))
		return BUILD_GROWTH;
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
	return Max(
		MIN_CAPACITY,
		(int64) (names * (cause == BUILD_GROWTH ? GROWTH_HEADROOM : HEADROOM)));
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
	if (record->capacity != record->options.capacity)
		return (int64) (GROWTH_POINT * (double) record->capacity);
	if (record->names > record->capacity)
		return record->names;
	return Max(record->capacity + 1, record->names + record->capacity / 50);
}
