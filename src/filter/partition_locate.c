/*
 * partition_locate.c
 *		Asking a filter which partitions may hold a key, and locking only those.
 *
 * Those are the ones that the locator names, and every one that the bits do not
 * hold.  In any doubt they are all that PostgreSQL's own pruning leaves.
 *
 * The others are not locked, so nothing makes us wait for a transaction that
 * changes them.  Its new keys reach the locator through the trigger, or else it
 * invalidates the filter before it commits: see ddl/partition_rewrite.c.
 */
#include "postgres.h"

#include "base/backend_cache.h"
#include "base/pause_point.h"
#include "filter/partition_locate.h"

/* How often we start again after an invalidation, before we lock them all */
#define ATTEMPTS 3

/* The ways from the root to some leaves; a step may be there twice. */
typedef struct Steps
{
	int count;
	int capacity;
	PartitionStep *steps;
} Steps;

static void
add_steps_to(Steps *steps, const PartitionMap *map, int table)
{
	for (; table != NO_TABLE; table = map->tables[table].parent)
	{
		if (steps->count == steps->capacity)
		{
			PartitionStep *old = steps->steps;

			steps->capacity *= 4;
			steps->steps = palloc(steps->capacity * sizeof(PartitionStep));
			memcpy(steps->steps, old, steps->count * sizeof(PartitionStep));
		}
		steps->steps[steps->count++] = map->tables[table].step;
	}
}

/* The same scope, for all the partitions that a summary stands for */
static inline VerdictScope
scope_of(const VerdictScope *scope, PartitionList *summary)
{
	VerdictScope result = *scope;

	result.partitions = summary;
	return result;
}

/* Returns the map, with its summary up to date, if the filter has bits. */
PartitionMap *
partition_locate_summary(CachedFilter *cached)
{
	VerdictScope root = {.cached = cached};
	PartitionMap *map;

	if (!verdict_bits_are_complete(&root))
		return NULL;
	map = partition_map_fetch(cached->def);
	if (map == NULL ||
		map->trigger != cached->eligibility->registration->trigger ||
		!verdict_bits_are_complete(&root))
		return NULL;
	partition_map_summarize(map, &cached->filter);
	return map;
}

/* The same, but only if the filter has a locator that this session may use */
PartitionMap *
partition_locate_map(const VerdictScope *scope)
{
	VerdictScope root = scope_of(scope, NULL);

	return verdict_bits_are_complete(&root) &&
				   filter_has_locator(&scope->cached->filter) &&
				   verdict_session_objection(scope) == NULL
			   ? partition_locate_summary(scope->cached)
			   : NULL;
}

/* True if partition_locate() would now go by the locator. */
bool
partition_locate_is_available(const VerdictScope *scope)
{
	PartitionMap *map = partition_locate_map(scope);
	VerdictScope held = scope_of(scope, map != NULL ? &map->summary : NULL);

	return map != NULL && verdict_is_available(&held);
}

/*
 * Fills scope->partitions with the tables that may hold the key, as
 * partition_list_fill() does, and returns what verdict_for_key() would say for
 * the whole table.  After FILTER_LACKS the list need not be searched.
 */
Verdict
partition_locate(const VerdictScope *scope, KeyEncoder *encoder, const Key *key)
{
	const IndexDef *def = scope->cached->def;
	PartitionMap *map;

	for (int i = 0; i < ATTEMPTS; i++)
	{
		uint64 cache_counter = cache_invalidation_counter;
		PartitionStep first_steps[16];
		Steps steps = {0, lengthof(first_steps), first_steps};
		VerdictScope held;
		LocatorSlots slots;
		Verdict verdict;
		ListCell *cell;

		if ((map = partition_locate_map(scope)) == NULL)
			break;
		held = scope_of(scope, &map->summary);
		verdict = verdict_locate(&held, encoder, key, &slots);
		if (verdict == FILTER_NOT_USED)
			break;

		foreach (cell, partition_map_leaves(
						   map, verdict == FILTER_PASSES ? &slots : NULL))
			add_steps_to(&steps, map, lfirst_int(cell));
		PAUSE_POINT("partitions-located");
		partition_list_fill_some(scope->partitions, def, key, steps.steps,
								 steps.count);
		if (cache_counter == cache_invalidation_counter)
			return map->unheld_count == 0 ? verdict : FILTER_NOT_USED;
	}

	partition_list_fill(scope->partitions, def, key);
	return verdict_for_key(scope, encoder, key);
}

/*
 * Says why partition_locate() has not ruled out every partition that it could
 * have, or returns NULL.
 */
const char *
partition_locate_objection(const VerdictScope *scope)
{
	const char *objection;

	if (scope->partitions->narrowed)
	{
		const PartitionMap *map = partition_locate_map(scope);

		return map != NULL && map->unheld_count > 0
				   ? "The filter does not hold a partition yet."
				   : NULL;
	}
	if ((objection = verdict_objection(scope)) != NULL)
		return objection;
	if (filter_has_locator(&scope->cached->filter))
		return "A partition is being changed.";
	return RecoveryInProgress()
			   ? "A standby keeps no locator."
			   : "The filter has no locator yet, or there is no memory for one.";
}
