/*
 * status.c
 *		What state a filter is in, and why.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_authid.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "base/settings.h"
#include "build/policy.h"
#include "build/status.h"
#include "filter/partition.h"
#include "shmem/filter_access.h"
#include "shmem/worker_queue.h"

/* What is holding up a build that is due, or NULL */
static const char *
delay_of_build(const FilterInfo *info)
{
	if (info->building)
		return NULL;
	if (info->build_result == BUILD_RESULT_ERROR)
		return psprintf("the last build failed, and will be tried again: %s",
						info->failure);
	if (info->build_result == BUILD_RESULT_LOCKED)
		return "the build is waiting for another transaction's lock on the table or index";
	if (info->build_result == BUILD_RESULT_MEMORY_IN_USE)
		return "the build is waiting for memory that another filter's build holds";
	if (info->build_result == BUILD_RESULT_PAUSED)
		return "the build is put off for up to a minute, because the filter keeps needing one; call username_bloom.rebuild() to start it now";
	if (worker_queue_lacks_workers())
		return "no background worker is available for the build; raise max_worker_processes if this lasts";
	if (registry_count_builds(MyDatabaseId) > 0)
		return "the build is waiting for the build of another filter in this database";
	if (registry_count_builds(InvalidOid) >= WORKER_SLOTS)
		return "the build is waiting for builds in other databases";
	return NULL;
}

/* Fills in the status of a filter that is in use. */
static void
describe_ready(Status *status, const Registration *registration)
{
	const FilterInfo *info = &status->info;

	status->state = FILTER_READY;
	status->build_pending =
		info->building ||
		policy_build_cause(info, registration->options) != BUILD_NOT_DUE;
	if (status->build_pending)
		status->reason = delay_of_build(info);
	else if (policy_is_memory_limited(info))
		status->reason =
			"there is too little memory for the target rate, so the filter uses what fits; raise username_bloom.max_memory and restart";
	if (status->reason == NULL && !setting_enabled)
		status->reason =
			"this session's lookups use the index alone; set username_bloom.enabled = on";
}

static bool
holds_all_partitions(const Filter *filter, const IndexTree *tree)
{
	ListCell *cell;

	foreach (cell, tree->partitioned ? tree->leaves : NIL)
	{
		if (!partition_is_held(filter, lfirst(cell)))
			return false;
	}
	return true;
}

/* Fills in the status of a filter that is in use for only some partitions. */
static void
describe_new_partitions(Status *status)
{
	status->state = FILTER_BUILDING;
	status->reason = delay_of_build(&status->info);
	if (status->reason == NULL)
		status->reason =
			"a partition is being added to the filter, and its index answers meanwhile";
}

/* Fills in the status of a filter that is eligible but not built. */
static void
describe_missing(Status *status, const Registration *registration)
{
	const FilterInfo *info = &status->info;

	if (!info->building)
		status->reason = policy_shortage_reason(info->build_result);
	if (status->reason == NULL)
	{
		status->state = FILTER_BUILDING;
		status->reason =
			TransactionIdIsCurrentTransactionId(registration->written_by)
				? "the build starts when this transaction commits"
				: delay_of_build(info);
		if (status->reason == NULL &&
			filter_awaits_trigger_check(&info->filter))
			status->reason =
				"the server was promoted, and the index answers until a worker has checked the trigger";
		if (status->reason == NULL)
			status->reason =
				"the filter is being built, and the index answers meanwhile";
	}
}

/*
 * Returns the filter's state and reason, and requests a build if one is due.
 * "eligibility" is NULL if the caller could not get the table's locks.  The
 * reason is a constant, palloc'd, or the eligibility's own.
 */
Status
status_of(const Registration *registration, const Eligibility *eligibility)
{
	Status status = {.state = FILTER_BYPASSED, .build_pending = true};

	if (registry_exists())
		status.info = registry_describe(filter_id_of(registration));
	else
		filter_init(&status.info.filter, filter_id_of(registration));

	status.reason = eligibility != NULL ? eligibility->unusable_reason
										: eligibility_check_server();
	if (status.reason != NULL)
		return status;

	/* Without the table's locks, go by what a worker last saw of the index. */
	if (filter_covers(&status.info.filter, eligibility != NULL
											   ? &eligibility->source
											   : &status.info.source))
	{
		if (eligibility != NULL &&
			!holds_all_partitions(&status.info.filter, eligibility->tree))
			describe_new_partitions(&status);
		else
			describe_ready(&status, registration);
	}
	else
		describe_missing(&status, registration);

	if (status.build_pending)
		filter_request_build(&status.info.filter);

	/* Unlike a lookup, we know that no partition is at fault any more. */
	if (eligibility != NULL && !status.info.due &&
		status.info.build_result == BUILD_RESULT_UNUSABLE)
		registry_request_inspection(filter_id_of(registration));
	return status;
}

/*
 * True if the current user may see the status of the table's filters.  Needs no
 * lock, and returns false if the table has been dropped.
 */
bool
status_is_visible(Oid table)
{
	Oid role = GetUserId();
	Oid schema = get_rel_namespace(table);
	bool missing = false;

	if (!OidIsValid(schema))
		return false;
	if (has_privs_of_role(role, ROLE_PG_READ_ALL_STATS))
		return true;
	return schema_aclcheck(schema, role, ACL_USAGE) == ACLCHECK_OK &&
		   (pg_class_aclcheck_ext(table, role, ACL_SELECT, &missing) ==
				ACLCHECK_OK ||
			(!missing &&
			 pg_attribute_aclcheck_all(table, role, ACL_SELECT, ACLMASK_ANY) ==
				 ACLCHECK_OK));
}

/*
 * True if the current user may see the figures that follow from the table's
 * number of names.  As in pg_stats, row-level security hides them.  Needs no
 * lock.
 */
bool
status_size_is_visible(Oid table)
{
	return has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) ||
		   check_enable_rls(table, InvalidOid, true) != RLS_ENABLED;
}

/*
 * Checks a filter whose table the caller has locked in AccessShareLock, and
 * releases that lock before going through the partitions.  Returns NULL if
 * somebody has locked one of those.
 */
Eligibility *
status_check_and_unlock(Registration *registration)
{
	Eligibility *eligibility =
		eligibility_check_root(registration, registration->def);

	UnlockRelationOid(registration->table, AccessShareLock);
	return eligibility_check_partitions(
			   eligibility, eligibility_list_partitions(eligibility),
			   AccessShareLock, false)
			   ? eligibility
			   : NULL;
}
