/*
 * worker.c
 *		One worker run: making a database's filters match its catalog.
 *
 * The worker exits as soon as it is done, so we keep no connection to an idle
 * database.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_database.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "build/build.h"
#include "build/worker_xact.h"
#include "metadata/index_match.h"
#include "shmem/worker_queue.h"

/*
 * Long enough for the transaction that requested this run to release its locks
 */
#define LOCK_TIMEOUT_MS 100

PGDLLEXPORT void username_bloom_worker_main(Datum worker_slot);

static char *database_name;

/*
 * Checks the filter's eligibility under RowExclusiveLock (AccessShareLock on a
 * standby).  That lock conflicts with any uncommitted change to the trigger,
 * even a prepared one.  Trigger DDL after we release it raises the invalidation
 * counter, which cancels this build.
 *
 * Returns NULL if the lock timeout passed, or the trigger is gone.
 */
static Eligibility *
check_under_lock(const Registration *listed)
{
	LOCKMODE mode = RecoveryInProgress() ? AccessShareLock : RowExclusiveLock;
	Eligibility *eligibility = NULL;

	for (int waited = 0; eligibility == NULL && waited < LOCK_TIMEOUT_MS;
		 waited += LOCK_RETRY_MS)
	{
		if (waited > 0)
			worker_xact_sleep();
		worker_xact_begin();
		if (worker_xact_try_lock(listed->table, mode))
		{
			Registration *registration = registration_find(
				index_match_table(listed->table), listed->trigger);

			if (registration != NULL)
				eligibility = eligibility_check(registration, registration->def,
												mode, false);
		}
		worker_xact_commit();
	}

	/* If promotion came in between, the locks were too weak. */
	return eligibility != NULL &&
				   eligibility->source.from_replay == (mode == AccessShareLock)
			   ? eligibility
			   : NULL;
}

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

/* Builds an eligible filter, if policy.c finds a cause to. */
static BuildResult
build_if_due(Build *build, FilterId id)
{
	const Eligibility *eligibility = build->eligibility;
	BuildResult build_result;
	FilterInfo info;
	List *new_partitions;

	filter_build_set_source(&build->attempt, eligibility->source);
	info = registry_describe(id);
	build->cause =
		policy_build_cause(&info, eligibility->registration->options);
	new_partitions = build_find_new_partitions(build, &info);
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

	build_result = build_take_sample(build);
	if (build_result != BUILD_RESULT_OK)
		return build_result;
	if (build->cause == BUILD_NOT_DUE &&
		policy_holds_dead_names(info.names, build->sample))
		build->cause = BUILD_DELETED_NAMES;
	return build->cause != BUILD_NOT_DUE ? build_run(build, &info)
										 : BUILD_RESULT_OK;
}

/*
 * Sets the growth threshold at which writers will request the next worker run,
 * and requests one now if a build has already become due.
 */
static WorkerOutcome
schedule_next_run(FilterId id, FilterOptions options)
{
	FilterInfo info = registry_describe(id);

	registry_set_growth_threshold(id, policy_growth_threshold(&info));
	info = registry_describe(id);
	if (policy_build_cause(&info, options) != BUILD_NOT_DUE)
		worker_queue_request(MyDatabaseId);
	return policy_needs_more_memory(&info) ? WORKER_OUT_OF_MEMORY : WORKER_DONE;
}

/*
 * Invalidates the filter if it is unusable, or else builds it if that is due.
 */
static WorkerOutcome
maintain_filter(const Registration *listed)
{
	FilterId id = filter_id_of(listed);
	Build build = {.database_name = database_name};
	BuildResult build_result = BUILD_RESULT_OK;
	const Eligibility *eligibility;

	Assert(worker_queue_is_worker_of(MyDatabaseId));
	Assert(!IsTransactionState());

	filter_build_begin(&build.attempt, id);
	eligibility = build.eligibility = check_under_lock(listed);
	if (eligibility == NULL)
		build_result = BUILD_RESULT_LOCKED;
	else
	{
		registry_watch(id, eligibility->tree != NULL
							   ? eligibility->tree->relations
							   : list_make1_oid(listed->table));
		if (eligibility->tree == NULL || eligibility->unusable_reason != NULL)
			registry_invalidate(id);
		else
			build_result = build_if_due(&build, id);
	}
	registry_set_build_result(id, build_result, "");

	if (build_result != BUILD_RESULT_OK)
		return build_result == BUILD_RESULT_LOCKED ? WORKER_POSTPONED
												   : WORKER_OUT_OF_MEMORY;
	if (eligibility->unusable_reason != NULL)
		return WORKER_DONE;
	return schedule_next_run(id, eligibility->registration->options);
}

/*
 * Runs maintain_filter, and logs and records any error, which must not keep the
 * other filters from being built.
 */
static WorkerOutcome
maintain_or_report(const Registration *listed)
{
	MemoryContext context = AllocSetContextCreate(
		TopMemoryContext, "username_bloom build", ALLOCSET_DEFAULT_SIZES);
	volatile WorkerOutcome outcome = WORKER_FAILED;

	MemoryContextSwitchTo(context);

	PG_TRY();
	{
		outcome = maintain_filter(listed);
	}
	PG_CATCH();
	{
		ErrorData *error;

		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		EmitErrorReport();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		LWLockReleaseAll();
		registry_set_build_result(filter_id_of(listed), BUILD_RESULT_ERROR,
								  error->message);
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	filter_build_end();

	MemoryContextSwitchTo(TopMemoryContext);
	MemoryContextDelete(context);
	return outcome;
}

/*
 * Connects to the database and returns its registrations, in TopMemoryContext.
 */
static List *
connect_to(Oid database)
{
	List *registrations;
	Form_pg_database row;

	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);

	/* Override what the database's owner may have set with ALTER DATABASE. */
	SetConfigOption("search_path", "pg_catalog, pg_temp", PGC_SUSET,
					PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_isolation", "read committed",
					PGC_SUSET, PGC_S_OVERRIDE);
	pgstat_report_activity(STATE_RUNNING, "checking filters");

	MemoryContextSwitchTo(TopMemoryContext);
	worker_xact_begin();
	row = (Form_pg_database) GETSTRUCT(
		SearchSysCacheCopy1(DATABASEOID, ObjectIdGetDatum(database)));
	database_name = NameStr(row->datname);

	/*
	 * This grants nothing, but lets the owner's DROP DATABASE (FORCE) end us.
	 */
	MyProc->roleId = row->datdba;

	registrations = registration_list(InvalidOid);
	worker_xact_commit();
	return registrations;
}

/* Entry point of a worker process. Its worker slot names the database. */
void
username_bloom_worker_main(Datum worker_slot)
{
	Oid database = worker_queue_attach_worker(DatumGetInt32(worker_slot));
	WorkerOutcome outcome = WORKER_DONE;
	List *registrations;
	ListCell *cell;

	if (!OidIsValid(database))
		return;
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	registrations = connect_to(database);

	/* Remove dropped filters first, to free their memory and slots. */
	foreach (cell, registry_list(database))
	{
		FilterId id = *(FilterId *) lfirst(cell);

		if (registration_find(registrations, id.trigger) == NULL)
			registry_remove(id);
	}
	foreach (cell, registrations)
	{
		WorkerOutcome its_outcome =
			registry_assign_slot(filter_id_of(lfirst(cell)))
				? maintain_or_report(lfirst(cell))
				: WORKER_OUT_OF_MEMORY;

		outcome = Max(outcome, its_outcome);
	}
	worker_queue_report(outcome);
}
