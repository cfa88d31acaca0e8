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
#include "storage/ipc.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "base/pause_point.h"
#include "build/build.h"
#include "build/inspect.h"
#include "build/worker_xact.h"
#include "metadata/trigger_def.h"
#include "shmem/filter_access.h"
#include "shmem/worker_queue.h"

/*
 * How long to keep trying locked tables: enough for the transaction that
 * requested this run to release its locks
 */
#define LOCK_TIMEOUT_MS 100

/*
 * How long to wait for a lock on a catalog, while other databases may be
 * waiting for a worker.  It is longer once there may be a build to lose.
 */
#define CATALOG_TIMEOUT_AT_START "100ms"
#define CATALOG_TIMEOUT "1s"

PGDLLEXPORT void username_bloom_worker_main(Datum worker_slot);

static char *database_name;

/* Exits after a lock timeout, which is not worth a line in the log. */
static void
exit_postponed(void)
{
	FlushErrorState();
	worker_queue_report(WORKER_POSTPONED);
	proc_exit(0);
}

/*
 * Runs inspect_filter, and logs and records any error, which must not keep the
 * other filters from being built.  Exits if a catalog is locked.
 */
static BuildResult
inspect_or_report(const Registration *listed)
{
	MemoryContext context = AllocSetContextCreate(
		TopMemoryContext, "username_bloom build", ALLOCSET_DEFAULT_SIZES);
	FilterId id = filter_id_of(listed);
	volatile BuildResult result = BUILD_RESULT_ERROR;
	const char *volatile failure = "";
	ChangedRelations *changed =
		MemoryContextAlloc(context, sizeof(ChangedRelations));

	MemoryContextSwitchTo(context);
	elog(DEBUG1, "username_bloom inspects the filter of trigger \"%s\"",
		 listed->trigger_name);
	*changed = registry_begin_inspection(id);

	PG_TRY();
	{
		result = inspect_filter(listed, changed, database_name);
	}
	PG_CATCH();
	{
		HOLD_INTERRUPTS();
		MemoryContextSwitchTo(context);
		LWLockReleaseAll();
		if (geterrcode() == ERRCODE_LOCK_NOT_AVAILABLE)
		{
			registry_end_inspection(id, BUILD_RESULT_LOCKED, "", changed);
			exit_postponed();
		}
		failure = CopyErrorData()->message;
		EmitErrorReport();
		FlushErrorState();
		AbortOutOfAnyTransaction();
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	filter_build_end();
	registry_end_inspection(id, result, failure, changed);

	MemoryContextSwitchTo(TopMemoryContext);
	MemoryContextDelete(context);
	return result;
}

/* True if the filter must be inspected.  This reads shared memory alone. */
static bool
needs_inspection(const Registration *registration)
{
	FilterInfo info = registry_describe(filter_id_of(registration));

	return info.due ||
		   (info.has_bits && info.build_result == BUILD_RESULT_OK &&
			policy_build_cause(&info, registration->options) != BUILD_NOT_DUE);
}

/*
 * A copy of the list that begins with the filters kept from before a promotion.
 * They need only a check, which must not wait for the others' builds.
 */
static List *
kept_filters_first(List *registrations)
{
	List *kept = NIL;
	List *others = NIL;
	ListCell *cell;

	foreach (cell, registrations)
	{
		FilterInfo info = registry_describe(filter_id_of(lfirst(cell)));

		if (filter_awaits_trigger_check(&info.filter))
			kept = lappend(kept, lfirst(cell));
		else
			others = lappend(others, lfirst(cell));
	}
	return list_concat(kept, others);
}

/*
 * Inspects the filters that need it.  One whose table is locked holds up none
 * of the others: it is tried again after them.
 */
static WorkerOutcome
inspect_filters(List *registrations)
{
	WorkerOutcome outcome = WORKER_DONE;

	for (int waited = 0; registrations != NIL; waited += LOCK_RETRY_MS)
	{
		ListCell *cell;

		if (waited >= LOCK_TIMEOUT_MS)
			return WORKER_POSTPONED;
		if (waited > 0)
			worker_xact_sleep();
		foreach (cell, registrations)
		{
			BuildResult result = needs_inspection(lfirst(cell))
									 ? inspect_or_report(lfirst(cell))
									 : BUILD_RESULT_OK;

			if (result == BUILD_RESULT_ERROR)
				outcome = WORKER_FAILED;
			if (result != BUILD_RESULT_LOCKED)
				registrations = foreach_delete_current(registrations, cell);
		}
	}
	return outcome;
}

/*
 * Lists the database's registrations.  Finding new ones takes a scan of
 * pg_trigger, which has a row for each partition, so that is avoided if there
 * can be none.  WAL replay does not tell of them.
 */
static List *
list_registrations(void)
{
	List *registrations = NIL;
	ListCell *cell;

	if (!registry_knows_all_filters(MyDatabaseId) || RecoveryInProgress())
		return registration_list(InvalidOid);
	foreach (cell, registry_list(MyDatabaseId))
	{
		Form_pg_trigger row =
			trigger_def_row(((FilterId *) lfirst(cell))->trigger, NULL);
		Registration *registration =
			row != NULL
				? registration_find(registration_list(row->tgrelid), row->oid)
				: NULL;

		if (registration != NULL)
			registrations = lappend(registrations, registration);
	}
	return registrations;
}

/*
 * Connects to the database and returns its registrations, in TopMemoryContext.
 */
static List *
connect_to(Oid database)
{
	List *registrations;
	Form_pg_database row;

	SetConfigOption("lock_timeout", CATALOG_TIMEOUT_AT_START, PGC_SUSET,
					PGC_S_OVERRIDE);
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

	registrations = list_registrations();
	worker_xact_commit();
	SetConfigOption("lock_timeout", CATALOG_TIMEOUT, PGC_SUSET, PGC_S_OVERRIDE);
	return registrations;
}

/* Entry point of a worker process. Its worker slot names the database. */
void
username_bloom_worker_main(Datum worker_slot)
{
	Oid database = worker_queue_attach_worker(DatumGetInt32(worker_slot));
	List *volatile registrations = NIL;
	ListCell *cell;

	if (!OidIsValid(database))
		return;
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	PG_TRY();
	{
		registrations = connect_to(database);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(TopMemoryContext);
		if (geterrcode() == ERRCODE_LOCK_NOT_AVAILABLE)
			exit_postponed();
		PG_RE_THROW();
	}
	PG_END_TRY();

	PAUSE_POINT("worker-has-listed");

	/* Remove dropped filters first, to free their memory and slots. */
	foreach (cell, registry_list(database))
	{
		FilterId id = *(FilterId *) lfirst(cell);

		if (registration_find(registrations, id.trigger) == NULL)
			registry_remove(id);
	}
	worker_queue_report(inspect_filters(kept_filters_first(registrations)));
}
