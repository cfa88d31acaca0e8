/*
 * policy.c
 *		When a filter is due to be built, and how big it should be.
 *
 * Every rule here is made so that a build removes its own cause.
 */
#include "postgres.h"

#include "build/policy.h"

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
policy_needs_more_memory(const Filter *filter)
{
	return registry_names(filter) >= filter->record.grow_at ||
		   filter->record.options.capacity > filter->record.capacity;
}

static bool
can_get_more_memory(const Filter *filter)
{
	return (double) registry_available_blocks(filter) >
		   WORTHWHILE_GAIN * (double) filter->current.size.blocks;
}

/* Does lack of memory keep it from what was asked for? */
bool
policy_is_memory_limited(const Filter *filter)
{
	return Max(registry_names(filter), filter->record.options.capacity) >
			   filter->record.capacity &&
		   !can_get_more_memory(filter);
}

/* With no more room, a build can still shed names and use fewer hashes. */
static int64
doubling_point(const Filter *filter)
{
	return Max(2 * filter->record.names + MIN_DEAD_NAMES,
			   filter->record.grow_at);
}

/* The number of names at which a worker should look again */
int64
policy_growth_threshold(const Filter *filter)
{
	return registry_names(filter) < filter->record.grow_at
			   ? filter->record.grow_at
			   : doubling_point(filter);
}

BuildCause
policy_build_cause(const Filter *filter, FilterOptions options)
{
	if (filter->current.words == NULL)
		return BUILD_MISSING;
	if (filter->requests != filter->requests_served)
		return BUILD_REQUESTED;
	if (filter->record.options.rate != options.rate ||
		filter->record.options.capacity != options.capacity)
		return BUILD_NEW_OPTIONS;
	if (policy_needs_more_memory(filter) &&
		(can_get_more_memory(filter) ||
		 registry_names(filter) >= doubling_point(filter)))
		return BUILD_GROWTH;
	return BUILD_NOT_DUE;
}

/*
 * The statistics cost nothing to ask, but ANALYZE leaves out dead rows whose
 * entries are still in the index, and a build would take those in again.
 */
bool
policy_may_hold_dead_names(const Filter *filter, double index_rows)
{
	int64 rows =
		filter->record.rows + registry_names(filter) - filter->record.names;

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
policy_capacity(const Filter *filter, FilterOptions options, BuildCause cause,
				ScanCounts sample)
{
	const BuildRecord *last = &filter->record;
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
