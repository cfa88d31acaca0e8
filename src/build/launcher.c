/*
 * launcher.c
 *		The process that sends workers to the databases that need one.
 *
 * It is connected to no database.  It learns of work from backends' requests,
 * and by listening to the cache invalidations of all databases: those tell of
 * REINDEX, rewrites and VACUUM, however and by whomever they were run, on a
 * standby too.  No answer depends on the launcher, only speed.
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

#include "build/launcher.h"
#include "shmem/registry.h"
#include "base/settings.h"
#include "shmem/worker_queue.h"

#define NAP_MS 1000

/* Pauses after a visit.  They double while visits keep ending badly. */
#define SHORTEST_PAUSE_MS 10
#define LONGEST_PAUSE_FOR_LOCK_MS 2000
#define FIRST_PAUSE_FOR_FAILURE_MS 1000
#define LONGEST_PAUSE_FOR_FAILURE_MS 60000

typedef struct Appointment
{
	Oid database;
	bool requested;
	VisitOutcome outcome; /* of the last visit */
	TimestampTz ended_at;
	long pause_ms;
	uint64 releases; /* the registry's count when the last visit began */

	BackgroundWorkerHandle *worker; /* or NULL */
} Appointment;

PGDLLEXPORT void username_bloom_launcher_main(Datum arg);

/* These live in TopMemoryContext; all else lasts for one round. */
static List *appointments;
static Appointment *at_desk[VISIT_DESKS];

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

void
launcher_register(void)
{
	BackgroundWorker launcher = describe_worker("username_bloom launcher",
												"username_bloom_launcher_main");

	launcher.bgw_restart_time = 1;
	RegisterBackgroundWorker(&launcher);
}

static void
request_visit(Oid database)
{
	MemoryContext caller;
	Appointment *appointment;
	ListCell *cell;

	foreach (cell, appointments)
	{
		appointment = lfirst(cell);
		if (appointment->database == database)
		{
			appointment->requested = true;
			return;
		}
	}
	caller = MemoryContextSwitchTo(TopMemoryContext);
	appointment = palloc0(sizeof(Appointment));
	appointment->database = database;
	appointment->requested = true;
	appointments = lappend(appointments, appointment);
	MemoryContextSwitchTo(caller);
}

static void
request_visits_to_filters(void)
{
	ListCell *cell;

	foreach (cell, registry_list(InvalidOid))
		request_visit(((Filter *) lfirst(cell))->id.database);
}

static void
on_invalidation(SharedInvalidationMessage *message)
{
	if (message->id == SHAREDINVALRELCACHE_ID &&
		registry_watches(message->rc.dbId, message->rc.relId))
		request_visit(message->rc.dbId);
	LocalExecuteInvalidationMessage(message);
}

static void
on_lost_invalidations(void)
{
	request_visits_to_filters();
	InvalidateSystemCaches();
}

/*
 * The databases that can be visited.  Unless "templates" is set, those are left
 * out: a visit gets in the way of copying one, and nobody looks names up there.
 */
static List *
list_databases(bool templates)
{
	MemoryContext caller = CurrentMemoryContext;
	List *databases = NIL;
	uint64 messages_heard;
	Relation catalog;
	TableScanDesc scan;
	HeapTuple row;

	ReceiveSharedInvalidMessages(on_invalidation, on_lost_invalidations);
	messages_heard = SharedInvalidMessageCounter;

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
			 registry_watches(database->oid, InvalidOid)))
			databases = lappend_oid(databases, database->oid);
	}
	table_endscan(scan);
	table_close(catalog, AccessShareLock);
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);

	/* A transaction takes in invalidations without telling us. */
	if (SharedInvalidMessageCounter != messages_heard)
		request_visits_to_filters();
	return databases;
}

static void
gather_requests(bool everywhere)
{
	bool overflowed;
	List *databases = visits_take_requests(&overflowed);
	ListCell *cell;

	if (everywhere || overflowed)
		databases = list_concat(databases, list_databases(overflowed));
	foreach (cell, databases)
		request_visit(lfirst_oid(cell));
	ReceiveSharedInvalidMessages(on_invalidation, on_lost_invalidations);
}

static void
end_visit(Appointment *appointment, VisitOutcome outcome)
{
	long doubled =
		outcome == appointment->outcome ? 2 * appointment->pause_ms : 0;

	if (outcome == VISIT_FAILED)
		appointment->pause_ms = Min(Max(doubled, FIRST_PAUSE_FOR_FAILURE_MS),
									LONGEST_PAUSE_FOR_FAILURE_MS);
	else if (outcome == VISIT_POSTPONED)
		appointment->pause_ms =
			Min(Max(doubled, SHORTEST_PAUSE_MS), LONGEST_PAUSE_FOR_LOCK_MS);
	else
		appointment->pause_ms = SHORTEST_PAUSE_MS;
	appointment->outcome = outcome;
	appointment->ended_at = GetCurrentTimestamp();
}

static void
reap_workers(void)
{
	for (int desk = 0; desk < VISIT_DESKS; desk++)
	{
		Appointment *appointment = at_desk[desk];
		pid_t pid;

		if (appointment == NULL ||
			GetBackgroundWorkerPid(appointment->worker, &pid) != BGWH_STOPPED)
			continue;
		pfree(appointment->worker);
		appointment->worker = NULL;
		at_desk[desk] = NULL;
		end_visit(appointment, visits_outcome(desk));
	}
}

/* Returns false if the server has no worker to spare. */
static bool
start_visit(Appointment *appointment)
{
	BackgroundWorker worker =
		describe_worker("username_bloom worker", "username_bloom_worker_main");
	MemoryContext caller;
	bool started;
	int desk = 0;

	while (desk < VISIT_DESKS &&
		   (at_desk[desk] != NULL ||
			!visits_assign_desk(desk, appointment->database)))
		desk++;
	if (desk == VISIT_DESKS)
		return true;

	appointment->releases = registry_releases();
	worker.bgw_main_arg = Int32GetDatum(desk);
	worker.bgw_notify_pid = MyProcPid;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	started = RegisterDynamicBackgroundWorker(&worker, &appointment->worker);
	if (started)
	{
		appointment->requested = false;
		at_desk[desk] = appointment;

		/* To the back of the queue, so that no database can hog the desks */
		appointments =
			lappend(list_delete_ptr(appointments, appointment), appointment);
	}
	MemoryContextSwitchTo(caller);
	return started;
}

/* Milliseconds until its next visit is due, or -1 if none is in sight */
static long
time_to_visit(const Appointment *appointment, TimestampTz now)
{
	long pause_ms =
		appointment->requested ? SHORTEST_PAUSE_MS : appointment->pause_ms;
	long remaining = TimestampDifferenceMilliseconds(
		now, TimestampTzPlusMilliseconds(appointment->ended_at, pause_ms));

	if (appointment->worker != NULL ||
		(!appointment->requested &&
		 (appointment->outcome == VISIT_DONE ||
		  (appointment->outcome == VISIT_STARVED &&
		   appointment->releases == registry_releases()))))
		return -1;

	/* More than the whole pause means that the clock was set back. */
	return remaining > pause_ms ? 0 : remaining;
}

/* Starts the visits that are due, and returns how long we may then sleep. */
static long
keep_appointments(void)
{
	static bool was_short_of_workers;
	bool short_of_workers = false;
	TimestampTz now = GetCurrentTimestamp();
	List *databases = NIL;
	long nap_ms = NAP_MS;
	ListCell *cell;

	foreach (cell, list_copy(appointments))
	{
		Appointment *appointment = lfirst(cell);
		long wait_ms = time_to_visit(appointment, now);
		bool finished =
			wait_ms < 0 && appointment->worker == NULL &&
			appointment->outcome == VISIT_DONE &&
			TimestampDifferenceExceeds(appointment->ended_at, now, NAP_MS);

		if (wait_ms == 0 && databases == NIL)
			databases = list_databases(true);
		if (finished || (wait_ms == 0 &&
						 !list_member_oid(databases, appointment->database)))
		{
			appointments = list_delete_ptr(appointments, appointment);
			pfree(appointment);
		}
		else if (wait_ms == 0)
			short_of_workers |= !start_visit(appointment);
		else if (wait_ms > 0)
			nap_ms = Min(nap_ms, wait_ms);
	}

	if (short_of_workers && !was_short_of_workers)
		ereport(
			LOG,
			errmsg(
				"username_bloom could not start a worker, and will keep trying"),
			errhint("You might need to increase max_worker_processes."));
	was_short_of_workers = short_of_workers;
	visits_note_worker_shortage(short_of_workers);
	return nap_ms;
}

void
username_bloom_launcher_main(Datum arg)
{
	MemoryContext round = AllocSetContextCreate(
		TopMemoryContext, "username_bloom launcher", ALLOCSET_DEFAULT_SIZES);
	bool was_in_recovery = RecoveryInProgress();
	bool first_round = true;

	pqsignal(SIGHUP, SignalHandlerForConfigReload);
	pqsignal(SIGTERM, SignalHandlerForShutdownRequest);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnection(NULL, NULL, 0);
	SetConfigOption("default_transaction_isolation", "read committed",
					PGC_SUSET, PGC_S_OVERRIDE);
	visits_become_launcher();

	while (!ShutdownRequestPending)
	{
		bool promoted = was_in_recovery && !RecoveryInProgress();

		MemoryContextSwitchTo(round);
		CHECK_FOR_INTERRUPTS();
		if (ConfigReloadPending)
		{
			ConfigReloadPending = false;
			ProcessConfigFile(PGC_SIGHUP);
		}
		reap_workers();
		gather_requests(first_round || promoted);
		was_in_recovery &= !promoted;
		first_round = false;

		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 keep_appointments(), PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		MemoryContextReset(round);
	}

	/* With exit code 0 we would not be restarted after pg_terminate_backend. */
	proc_exit(1);
}
