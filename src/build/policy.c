/*
 * policy.c
 *		When a filter is due to be built, and how big it should be.
 *
 * Every rule here is made so that a build removes its own cause.
 */
#include "postgres.h"

#include "build/policy.h"
#include "shmem/filter_access.h"

/* Smaller filters would save little memory, and be outgrown in a moment. */
#define MIN_CAPACITY 100000

#define HEADROOM 1.5
#define GROWTH_HEADROOM 2.0

/* Growth starts early, so that it is over before the rate suffers. */
#define GROWTH_POINT 0.8

/* A rebuild for less extra room than this is not worth its cost. */
#define WORTHWHILE_GAIN 1.1

#define SAMPLING_ERROR 1.1

/* Shed when no more than this share of the names is left in the index. */
#define MIN_LIVE_SHARE 0.75
#define MIN_DEAD_NAMES 100

bool
policy_needs_more_memory(const FilterInfo *info)
{
	return info->names >= info->record.grow_at ||
		   info->record.options.capacity > info->record.capacity;
}

static bool
can_get_more_memory(const FilterInfo *info)
{
	return (double) registry_available_blocks(filter_id(&info->filter)) >
		   WORTHWHILE_GAIN * (double) info->size.blocks;
}

/* Does lack of memory keep it from what was asked for? */
bool
policy_is_memory_limited(const FilterInfo *info)
{
	return Max(info->names, info->record.options.capacity) >
			   info->record.capacity &&
		   !can_get_more_memory(info);
}

/* With no more room, a build can still shed names and use fewer hashes. */
static int64
doubling_point(const FilterInfo *info)
{
	return Max(2 * info->record.names + MIN_DEAD_NAMES, info->record.grow_at);
}

/* The number of names at which a worker should look again */
int64
policy_growth_threshold(const FilterInfo *info)
{
	return info->names < info->record.grow_at ? info->record.grow_at
											  : doubling_point(info);
}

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
 * The statistics cost nothing to ask, but ANALYZE leaves out dead rows whose
 * entries are still in the index, and a build would take those in again.
 */
bool
policy_may_hold_dead_names(const FilterInfo *info, double index_rows)
{
	int64 rows = info->record.rows + info->names - info->record.names;

	return index_rows <= MIN_LIVE_SHARE * (double) rows;
}

/* "names" must be read before the sample, or new names would look dead. */
bool
policy_holds_dead_names(int64 names, ScanCounts sample)
{
	return (double) sample.names <= MIN_LIVE_SHARE * (double) names &&
		   names - sample.names >= MIN_DEAD_NAMES;
}

int64
policy_capacity(const FilterInfo *info, FilterOptions options, BuildCause cause,
				ScanCounts sample)
{
	const BuildRecord *last = &info->record;
	double names = (double) sample.names;
	double fewest_names = sample.estimated ? names / SAMPLING_ERROR : names;

	/* If the last scan filled the filter, its count beats a sample. */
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
 * A given capacity is used until the names outnumber it.  The slack keeps a
 * table that hovers just below it from being scanned after every few writes.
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
