/*
 * launcher.c
 *		The process that starts a worker for each database that needs one.
 *
 * The launcher is connected to no database.  It learns of work from backends'
 * requests, and by reading the shared invalidation messages of all databases.
 * Those reveal REINDEX, table rewrites and VACUUM, however and by whomever they
 * were run, on a standby too.  Only the speed of lookups depends on the
 * launcher, never their answers.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "postmaster/bgworker.h"
#include "postmaster/interrupt.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/sinval.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"
#include "utils/wait_event.h"

#include "base/compat.h"
#include "base/pause_point.h"
#include "base/settings.h"
#include "build/launcher.h"
#include "shmem/pool_discard.h"
#include "shmem/registry.h"
#include "shmem/worker_queue.h"

#define NAPTIME_MS 1000

/* Pauses between a database's worker runs; doubled while a problem persists */
#define SHORTEST_PAUSE_MS 10
#define LONGEST_PAUSE_FOR_LOCK_MS 2000
#define FIRST_PAUSE_FOR_FAILURE_MS 1000
#define LONGEST_PAUSE_FOR_FAILURE_MS 60000

/* A database that needs a worker run, has one going, or has just had one */
typedef struct DatabaseEntry
{
	Oid database;
	bool requested;
	bool urgent;		   /* a session asked, so it goes before the others */
	WorkerOutcome outcome; /* of the last worker run */
	TimestampTz ended_at;
	long pause_ms;

	BackgroundWorkerHandle *worker; /* or NULL */
} DatabaseEntry;

PGDLLEXPORT void username_bloom_launcher_main(Datum arg);

/* These live in TopMemoryContext; all else is freed in each main loop cycle. */
static List *entries;
static DatabaseEntry *running[WORKER_SLOTS];

static BackgroundWorker
describe_worker(const char *name, const char *function)
{
	BackgroundWorker worker = {
		.bgw_flags =
			BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
		.bgw_start_time = setting_standby ? BgWorkerStart_ConsistentState
										  : BgWorkerStart_RecoveryFinished,
		.bgw_restart_time = BGW_NEVER_RESTART,
		.bgw_library_name = "username_bloom",
	};

	strlcpy(worker.bgw_name, name, BGW_MAXLEN);
	strlcpy(worker.bgw_type, name, BGW_MAXLEN);
	strlcpy(worker.bgw_function_name, function, BGW_MAXLEN);
	return worker;
}

/* Registers the launcher with the postmaster. Call only while preloading. */
void
launcher_register(void)
{
	BackgroundWorker launcher = describe_worker("username_bloom launcher",
												"username_bloom_launcher_main");

	Assert(process_shared_preload_libraries_in_progress);

	launcher.bgw_restart_time = 1;
	RegisterBackgroundWorker(&launcher);
}

/* Notes that the database needs a worker run, creating its entry if need be. */
static void
request_run(Oid database, bool urgent)
{
	MemoryContext caller;
	DatabaseEntry *entry;
	ListCell *cell;

	foreach (cell, entries)
	{
		entry = lfirst(cell);
		if (entry->database == database)
		{
			entry->requested = true;
			entry->urgent |= urgent;
			return;
		}
	}
	caller = MemoryContextSwitchTo(TopMemoryContext);
	entry = palloc0(sizeof(DatabaseEntry));
	entry->database = database;
	entry->requested = true;
	entry->urgent = urgent;
	entries = lappend(entries, entry);
	MemoryContextSwitchTo(caller);
}

static void
request_runs(List *databases, bool urgent)
{
	ListCell *cell;

	foreach (cell, databases)
		request_run(lfirst_oid(cell), urgent);
}

/*
 * Makes up for invalidation messages that we did not get.  On a primary, each
 * transaction has marked the filters that it touched; in replay, none has.
 */
static void
request_runs_for_missed_changes(void)
{
	if (RecoveryInProgress())
		registry_note_unknown_changes();
	request_runs(registry_due_databases(), false);
}

/*
 * Requests a run if the message is about a relation that a filter depends on.
 */
static void
on_invalidation(SharedInvalidationMessage *message)
{
	if (message->id == SHAREDINVALRELCACHE_ID &&
		registry_note_change(message->rc.dbId, message->rc.relId))
		request_run(message->rc.dbId, false);
	LocalExecuteInvalidationMessage(message);
}

/* The invalidation queue overflowed. */
static void
on_lost_invalidations(void)
{
	request_runs_for_missed_changes();
	InvalidateSystemCaches();
}

/*
 * Lists the databases that a worker may connect to.  Unless "templates" is set,
 * template databases with no filter in memory are left out: a connection gets
 * in the way of copying one, and nobody looks names up there.
 */
static List *
list_databases(bool templates)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	uint64 messages_received;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple row;

	Assert(!IsTransactionState());

	ReceiveSharedInvalidMessages(on_invalidation, on_lost_invalidations);
	messages_received = SharedInvalidMessageCounter;

	StartTransactionCommand();
	(void) GetTransactionSnapshot();
	MemoryContextSwitchTo(caller);
	catalog = table_open(DatabaseRelationId, AccessShareLock);
	scan = table_beginscan_catalog(catalog, 0, NULL);
	while (HeapTupleIsValid(row = heap_getnext(scan, ForwardScanDirection)))
	{
		Form_pg_database database = (Form_pg_database) GETSTRUCT(row);

		if (!database_is_invalid_form(database) &&
			((database->datallowconn &&
			  (templates || !database->datistemplate)) ||
			 registry_has_database(database->oid)))
			databases = lappend_oid(databases, database->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);

	/*
	 * The transaction may have consumed messages without calling our callback.
	 */
	if (SharedInvalidMessageCounter != messages_received)
		request_runs_for_missed_changes();
	return databases;
}

/*
 * Turns backends' requests, invalidation messages and waits that are over into
 * database entries.  With "all_filters", every filter of the server is
 * inspected.
 */
static void
gather_requests(bool all_filters)
{
	bool overflowed;

	request_runs(worker_queue_take_requests(&overflowed), true);
	if (all_filters)
		registry_note_unknown_changes();
	if (all_filters || overflowed)
		request_runs(list_databases(overflowed), false);
	ReceiveSharedInvalidMessages(on_invalidation, on_lost_invalidations);
	request_runs(registry_wake_waiting(), false);
}

/* Records a worker run's outcome, and sets the pause before the next. */
static void
end_run(DatabaseEntry *entry, WorkerOutcome outcome)
{
	long doubled = outcome == entry->outcome ? 2 * entry->pause_ms : 0;

	if (outcome == WORKER_FAILED)
		entry->pause_ms = Min(Max(doubled, FIRST_PAUSE_FOR_FAILURE_MS),
							  LONGEST_PAUSE_FOR_FAILURE_MS);
	else if (outcome == WORKER_POSTPONED)
		entry->pause_ms =
			Min(Max(doubled, SHORTEST_PAUSE_MS), LONGEST_PAUSE_FOR_LOCK_MS);
	else
		entry->pause_ms = SHORTEST_PAUSE_MS;

	/* The worker may not have got as far as a new filter. */
	if (outcome != WORKER_DONE)
		registry_note_new_filters(entry->database);
	entry->outcome = outcome;
	entry->ended_at = GetCurrentTimestamp();
}

/* Frees the worker slots of workers that have exited. */
static void
reap_workers(void)
{
	for (int slot = 0; slot < WORKER_SLOTS; slot++)
	{
		DatabaseEntry *entry = running[slot];
		pid_t pid;

		if (entry == NULL ||
			GetBackgroundWorkerPid(entry->worker, &pid) != BGWH_STOPPED)
			continue;
		pfree(entry->worker);
		entry->worker = NULL;
		running[slot] = NULL;
		end_run(entry, worker_queue_outcome(slot));
	}
}

/*
 * Starts a worker for the database, if one of our worker slots is free.
 * Returns false only if the server has no background worker to spare.
 */
static bool
start_worker(DatabaseEntry *entry)
{
	BackgroundWorker worker =
		describe_worker("username_bloom worker", "username_bloom_worker_main");
	MemoryContext caller;
	bool started;
	int slot = 0;

	Assert(entry->worker == NULL);

	while (slot < WORKER_SLOTS &&
		   (running[slot] != NULL ||
			!worker_queue_assign_slot(slot, entry->database)))
		slot++;
	if (slot == WORKER_SLOTS)
		return true;

	worker.bgw_main_arg = Int32GetDatum(slot);
	worker.bgw_notify_pid = MyProcPid;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	started = RegisterDynamicBackgroundWorker(&worker, &entry->worker);
	if (started)
	{
		entry->requested = entry->urgent = false;
		running[slot] = entry;

		/* Move it last, so that no database can monopolize the worker slots. */
		entries = lappend(list_delete_ptr(entries, entry), entry);
	}
	MemoryContextSwitchTo(caller);
	return started;
}

/*
 * Milliseconds until the database's next worker run, or -1 if none is planned
 */
static long
time_to_next_run(const DatabaseEntry *entry, TimestampTz now)
{
	long pause_ms = entry->requested ? SHORTEST_PAUSE_MS : entry->pause_ms;
	long remaining = TimestampDifferenceMilliseconds(
		now, TimestampTzPlusMilliseconds(entry->ended_at, pause_ms));

	if (entry->worker != NULL ||
		(!entry->requested && entry->outcome == WORKER_DONE))
		return -1;

	/* More than the whole pause means that the clock was set back. */
	return remaining > pause_ms ? 0 : remaining;
}

/* A copy of the list of entries, with the urgent ones first */
static List *
entries_by_urgency(void)
{
	List *urgent = NIL;
	List *others = NIL;
	ListCell *cell;

	foreach (cell, entries)
	{
		if (((DatabaseEntry *) lfirst(cell))->urgent)
			urgent = lappend(urgent, lfirst(cell));
		else
			others = lappend(others, lfirst(cell));
	}
	return list_concat(urgent, others);
}

static bool
all_slots_are_running(void)
{
	for (int slot = 0; slot < WORKER_SLOTS; slot++)
	{
		if (running[slot] == NULL)
			return false;
	}
	return true;
}

/*
 * Starts the worker runs that are due, and drops the database entries that are
 * no longer needed.  Returns the naptime in milliseconds.
 */
static long
start_due_workers(void)
{
	static bool was_short_of_workers;
	bool short_of_workers = false;
	TimestampTz now = GetCurrentTimestamp();
	List *databases = NIL;
	long naptime_ms = NAPTIME_MS;
	ListCell *cell;

	foreach (cell, entries_by_urgency())
	{
		DatabaseEntry *entry = lfirst(cell);
		long wait_ms = time_to_next_run(entry, now);
		bool finished =
			wait_ms < 0 && entry->worker == NULL &&
			entry->outcome == WORKER_DONE &&
			TimestampDifferenceExceeds(entry->ended_at, now, NAPTIME_MS);

		if (wait_ms == 0 && all_slots_are_running())
			continue;
		if (wait_ms == 0 && databases == NIL)
			databases = list_databases(true);
		if (finished ||
			(wait_ms == 0 && !list_member_oid(databases, entry->database)))
		{
			entries = list_delete_ptr(entries, entry);
			pfree(entry);
		}
		else if (wait_ms == 0)
			short_of_workers |= !start_worker(entry);
		else if (wait_ms > 0)
			naptime_ms = Min(naptime_ms, wait_ms);
	}

	if (short_of_workers && !was_short_of_workers)
		ereport(
			LOG,
			errmsg(
				"username_bloom could not start a worker, and will keep trying"),
			errhint("You might need to increase max_worker_processes."));
	was_short_of_workers = short_of_workers;
	worker_queue_set_shortage(short_of_workers);
	return naptime_ms;
}

/* Entry point of the launcher process */
void
username_bloom_launcher_main(Datum arg)
{
	MemoryContext loop_context = AllocSetContextCreate(
		TopMemoryContext, "username_bloom launcher", ALLOCSET_DEFAULT_SIZES);
	bool was_in_recovery = RecoveryInProgress();
	bool first_iteration = true;

	Assert(MyBgworkerEntry != NULL);

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	SetConfigOption("default_transaction_isolation", "read committed",
					PGC_SUSET, PGC_S_OVERRIDE);
	worker_queue_attach_launcher();

	while (!ShutdownRequestPending)
	{
		bool promoted = was_in_recovery && !RecoveryInProgress();

		MemoryContextSwitchTo(loop_context);
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		PAUSE_POINT("launcher-wakes");
		reap_workers();
		pool_discard_free_pages();
		gather_requests(first_iteration || promoted);
		was_in_recovery &= !promoted;
		first_iteration = false;

		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 start_due_workers(), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		MemoryContextReset(loop_context);
	}

	/* With exit code 0 we would not be restarted after pg_terminate_backend. */
	proc_exit(1);
}
