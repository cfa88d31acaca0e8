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
#define SHEDDING_POINT 0.75
#define MIN_DEAD_NAMES 100

bool
sizing_wants_more_room(const Filter *filter)
{
	return registry_names(filter) >= filter->record.grow_at ||
		   filter->record.options.capacity > filter->record.capacity;
}

static bool
can_get_more_room(const Filter *filter)
{
	return (double) registry_room_for(filter) >
		   WORTHWHILE_GAIN * (double) filter->current.size.blocks;
}

/* Does lack of memory keep it from what was asked for? */
bool
sizing_is_squeezed(const Filter *filter)
{
	return Max(registry_names(filter), filter->record.options.capacity) >
			   filter->record.capacity &&
		   !can_get_more_room(filter);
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
sizing_next_review(const Filter *filter)
{
	return registry_names(filter) < filter->record.grow_at
			   ? filter->record.grow_at
			   : doubling_point(filter);
}

BuildCause
sizing_cause(const Filter *filter, FilterOptions options)
{
	if (filter->current.words == NULL)
		return BUILD_MISSING;
	if (filter->requests != filter->requests_served)
		return BUILD_REQUESTED;
	if (filter->record.options.rate != options.rate ||
		filter->record.options.capacity != options.capacity)
		return BUILD_NEW_OPTIONS;
	if (sizing_wants_more_room(filter) &&
		(can_get_more_room(filter) ||
		 registry_names(filter) >= doubling_point(filter)))
		return BUILD_GROWTH;
	return BUILD_NOT_DUE;
}

/*
 * The statistics cost nothing to ask, but ANALYZE leaves out dead rows whose
 * entries are still in the index, and a build would take those in again.
 */
bool
sizing_may_hold_dead_names(const Filter *filter, double index_rows)
{
	int64 rows =
		filter->record.rows + registry_names(filter) - filter->record.names;

	return index_rows <= SHEDDING_POINT * (double) rows;
}

/* "names" must be read before the sample, or new names would look dead. */
bool
sizing_holds_dead_names(int64 names, Census sample)
{
	return (double) sample.names <= SHEDDING_POINT * (double) names &&
		   names - sample.names >= MIN_DEAD_NAMES;
}

int64
sizing_capacity(const Filter *filter, FilterOptions options, BuildCause cause,
				Census sample)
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
sizing_growth_point(const BuildRecord *record)
{
	if (record->capacity != record->options.capacity)
		return (int64) (GROWTH_POINT * (double) record->capacity);
	if (record->names > record->capacity)
		return record->names;
	return Max(record->capacity + 1, record->names + record->capacity / 50);
}
