/*
 * inspect.c
 *		Inspecting one filter, and building it if that is due.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/timestamp.h"

#include "base/pause_point.h"
#include "build/build.h"
#include "build/catalog_check.h"
#include "build/inspect.h"
#include "build/locator_need.h"
#include "shmem/worker_queue.h"

/* The number of index entries, according to pg_class.reltuples */
static double
index_rows(const IndexTree *tree)
{
	double rows = 0;
	ListCell *cell;

	foreach (cell, tree->leaves)
		rows += Max(((LeafIndex *) lfirst(cell))->tuples, 0);
	return rows;
}

/*
 * Corrects the count of a filter that is due to grow, if its bits show that it
 * holds too few distinct names for that.  Returns whether it did.
 */
static bool
correct_count(const Build *build, FilterId id, const FilterInfo *info)
{
	FilterInfo corrected = *info;

	corrected.names = policy_distinct_names(info, build->sample);
	if (policy_build_cause(&corrected, info->record.options) != BUILD_NOT_DUE)
		return false;
	registry_correct_count(id, corrected.names - info->names);
	registry_set_pace(id, policy_pace_after_recount(info->pace));
	return true;
}

/* Builds a filter that has been sampled, if it has a share of the pool. */
static BuildResult
build_within_share(Build *build, FilterId id, const FilterInfo *info)
{
	FilterOptions options = build->eligibility->registration->options;
	FilterDemand demand = policy_demand(
		options, build->sample,
		policy_capacity(info, options, build->cause, build->sample));
	bool grows = build->cause == BUILD_GROWTH && policy_enlarges(info, demand);
	TimestampTz started_at = GetCurrentTimestamp();
	BuildResult result;

	if (build->cause == BUILD_GROWTH && !grows &&
		correct_count(build, id, info))
		return BUILD_RESULT_OK;

	result = registry_set_demand(id, demand);
	if (result != BUILD_RESULT_OK)
		return result;
	result = build_run(build, info);
	if (result == BUILD_RESULT_OUT_OF_MEMORY)
		return BUILD_RESULT_MEMORY_IN_USE;

	/* Growth cannot go on for ever, and rebuild() does what it is told. */
	if (!grows && build->cause != BUILD_REQUESTED)
		registry_set_pace(id, policy_pace_after_build(
								  registry_describe(id).pace, started_at));
	return result;
}

/* Builds an eligible filter, if policy.c finds a cause to. */
static BuildResult
build_if_due(Build *build, FilterId id)
{
	const Eligibility *eligibility = build->eligibility;
	BuildResult result;
	FilterInfo info;
	List *new_partitions;
	bool needs_locator;

	if (!locator_need_assess(eligibility, &needs_locator))
		return BUILD_RESULT_LOCKED;
	registry_set_partitions(
		id, needs_locator ? list_length(eligibility->tree->leaves) : 0);
	if (filter_build_keep_replayed(&build->attempt, eligibility->source))
		ereport(
			LOG,
			errmsg(
				"username_bloom kept the filter of index \"%s\" in database \"%s\" after promotion",
				eligibility->def->name, build->database_name),
			errhidestmt(true));
	filter_build_set_source(&build->attempt, eligibility->source);
	info = registry_describe(id);
	build->cause =
		policy_build_cause(&info, eligibility->registration->options);
	new_partitions = build_find_new_partitions(build, &info, true);
	if (build->cause == BUILD_NOT_DUE && new_partitions != NIL)
	{
		/* If all are new, a build costs the same and drops the old names. */
		if (list_length(new_partitions) <
				list_length(eligibility->tree->leaves) ||
			info.names == 0)
			return build_add_partitions(build, &info, new_partitions);
		build->cause = BUILD_MISSING;
	}
	if (build->cause == BUILD_NOT_DUE &&
		!policy_may_hold_dead_names(&info, index_rows(eligibility->tree)))
		return BUILD_RESULT_OK;
	if (policy_is_paused(&info, build->cause))
		return BUILD_RESULT_PAUSED;

	result = build_take_sample(build);
	if (result != BUILD_RESULT_OK)
		return result;
	if (build->cause == BUILD_NOT_DUE &&
		policy_holds_dead_names(info.names, build->sample))
		build->cause = BUILD_DELETED_NAMES;
	return build->cause != BUILD_NOT_DUE ? build_within_share(build, id, &info)
										 : BUILD_RESULT_OK;
}

/*
 * Adds any new ones among the partitions that were checked.  They may call for
 * a locator, or a stronger one, which the next inspection then builds.
 */
static BuildResult
add_new_partitions(Build *build, FilterId id)
{
	FilterInfo info = registry_describe(id);
	List *leaves = build_find_new_partitions(build, &info, false);
	bool needs_locator = info.partitions > 0;

	if (!info.has_bits)
		return BUILD_RESULT_OK;
	if (!needs_locator &&
		!locator_need_assess(build->eligibility, &needs_locator))
		return BUILD_RESULT_LOCKED;
	if (needs_locator)
		registry_set_partitions(
			id, partition_set_count(filter_bits_id(&info.filter)) +
					list_length(leaves));
	return leaves != NIL ? build_add_partitions(build, &info, leaves)
						 : BUILD_RESULT_OK;
}

/*
 * Tells the pool what the filter wants now.  Sets the growth threshold at which
 * writers will request the next worker run, and requests one now if a build has
 * already become due.
 */
static BuildResult
schedule_next_run(FilterId id, FilterOptions options)
{
	FilterInfo info = registry_describe(id);
	BuildResult result = BUILD_RESULT_OK;

	if (info.has_bits)
		result = registry_set_demand(id, policy_demand_at_rest(&info));
	if (result != BUILD_RESULT_OK)
		return result;

	registry_set_growth_threshold(id, policy_growth_threshold(&info));
	info = registry_describe(id);
	if (policy_build_cause(&info, options) != BUILD_NOT_DUE)
		registry_request_inspection(id);
	return BUILD_RESULT_OK;
}

/* Logs that the filter has become bypassed, or is back in use. */
static void
log_change_of_state(const Build *build, FilterId id, BuildResult result)
{
	const Eligibility *eligibility = build->eligibility;
	const char *reason = eligibility->unusable_reason != NULL
							 ? eligibility->unusable_reason
							 : policy_shortage_reason(result);
	const char *index = eligibility->def != NULL
							? eligibility->def->name
							: eligibility->registration->index_name;

	if (reason != NULL && registry_set_bypassed(id, true))
		ereport(
			LOG,
			errmsg(
				"username_bloom bypasses the filter of index \"%s\" in database \"%s\": %s",
				index, build->database_name, reason),
			errhidestmt(true));
	else if (reason == NULL && registry_describe(id).has_bits &&
			 registry_set_bypassed(id, false))
		ereport(
			LOG,
			errmsg(
				"username_bloom uses the filter of index \"%s\" in database \"%s\" again",
				index, build->database_name),
			errhidestmt(true));
}

/*
 * Invalidates the filter if it is unusable, or else builds it if that is due.
 * For the database's worker, outside any transaction, after
 * registry_begin_inspection(), which gives "changed".  Call filter_build_end()
 * afterwards.
 */
BuildResult
inspect_filter(const Registration *listed, ChangedRelations *changed,
			   const char *database_name)
{
	FilterId id = filter_id_of(listed);
	Build build = {.database_name = database_name};
	BuildResult result = BUILD_RESULT_OK;
	const Eligibility *eligibility;

	Assert(worker_queue_is_worker_of(MyDatabaseId));
	Assert(!IsTransactionState());

	filter_build_begin(&build.attempt, id);
	PAUSE_POINT("worker-checks-trigger");
	eligibility = build.eligibility = catalog_check_filter(listed, changed);
	if (eligibility == NULL)
		return BUILD_RESULT_LOCKED;

	if (eligibility->tree == NULL || eligibility->unusable_reason != NULL)
	{
		registry_withdraw_demand(id);

		/*
		 * A lookup checks only the partitions that it reads, so it would keep
		 * asking for a build.  The repair will make the filter due.
		 */
		if (eligibility->tree != NULL && eligibility->tree->partitioned)
			result = BUILD_RESULT_UNUSABLE;
	}
	else
	{
		result = changed->all ? build_if_due(&build, id)
							  : add_new_partitions(&build, id);
		if (result == BUILD_RESULT_OK)
			result = schedule_next_run(id, eligibility->registration->options);
	}
	log_change_of_state(&build, id, result);
	return result;
}
