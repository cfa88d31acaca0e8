/*
 * worker.c
 *		One visit to one database: making its filters match its catalog.
 *
 * The worker leaves as soon as it is done, so an idle database has no
 * connection from us.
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

#include "build/build.h"
#include "shmem/counters.h"
#include "build/worker_xact.h"
#include "metadata/index_match.h"
#include "shmem/worker_queue.h"

/* Enough for the transaction that asked for the visit to drop its locks */
#define PATIENCE_MS 100

PGDLLEXPORT void username_bloom_worker_main(Datum desk);

static char *database_name;
static FilterId filter_in_hand;

static void
release_reservation(int code, Datum arg)
{
	/* Not every minor version has done this by the time that we are called. */
	LWLockReleaseAll();
	registry_abandon(filter_in_hand);
}

/*
 * A writer's lock conflicts with any change to the trigger, even one that is
 * only prepared.  Changes that come after we let go are distrusts.
 *
 * Returns NULL if the locks were not to be had, or the trigger is gone.
 */
static Inspection *
inspect_under_lock(const Registration *listed)
{
	LOCKMODE mode = RecoveryInProgress() ? AccessShareLock : RowExclusiveLock;
	Inspection *inspection = NULL;

	for (int waited = 0; inspection == NULL && waited < PATIENCE_MS;
		 waited += STEP_PAUSE_MS)
	{
		if (waited > 0)
			step_pause();
		step_begin();
		if (step_lock_table(listed->table, mode))
		{
			Registration *registration = registration_find(
				succession_resolve(listed->table), listed->trigger);

			if (registration != NULL)
				inspection =
					inspect(registration, registration->shape, mode, false);
		}
		step_end();
	}

	/* If promotion came in between, the locks were too weak. */
	return inspection != NULL &&
				   inspection->source.from_replay == (mode == AccessShareLock)
			   ? inspection
			   : NULL;
}

static double
index_rows(const Coverage *coverage)
{
	double rows = 0;
	ListCell *cell;

	foreach (cell, coverage->leaves)
		rows += Max(((Leaf *) lfirst(cell))->tuples, 0);
	return rows;
}

static FilterTrouble
build_if_due(Build *build)
{
	const Inspection *inspection = build->inspection;
	FilterTrouble trouble;
	Filter filter;
	int64 names;

	registry_set_source(build->start.id, inspection->source);
	registry_read(build->start.id, &filter);

	/* Requests that came in during the inspection are served too. */
	build->start.requests = filter.requests;
	build->cause = sizing_cause(&filter, inspection->registration->options);
	if (build->cause == BUILD_NOT_DUE &&
		!sizing_may_hold_dead_names(&filter, index_rows(inspection->coverage)))
		return TROUBLE_NONE;

	names = registry_names(&filter);
	trouble = build_take_sample(build);
	if (trouble != TROUBLE_NONE)
		return trouble;
	if (build->cause == BUILD_NOT_DUE &&
		sizing_holds_dead_names(names, build->sample))
		build->cause = BUILD_SHEDDING;
	return build->cause != BUILD_NOT_DUE ? build_run(build, &filter)
										 : TROUBLE_NONE;
}

/* Arranges for a visit when the filter next needs one. */
static VisitOutcome
plan_next_visit(FilterId id, FilterOptions options)
{
	Filter filter;

	registry_read(id, &filter);
	counters_set_alarm(filter.slot,
					   sizing_next_review(&filter) - filter.names_offset);
	if (sizing_cause(&filter, options) != BUILD_NOT_DUE)
		visits_request(MyDatabaseId);
	return sizing_wants_more_room(&filter) ? VISIT_STARVED : VISIT_DONE;
}

static VisitOutcome
tend(const Registration *listed)
{
	FilterId id = filter_id_of(listed);
	Build build = {.database_name = database_name};
	FilterTrouble trouble = TROUBLE_NONE;
	const Inspection *inspection;

	registry_read(id, &build.start);
	inspection = build.inspection = inspect_under_lock(listed);
	if (inspection == NULL)
		trouble = TROUBLE_LOCKED;
	else
	{
		registry_watch(id, inspection->coverage != NULL
							   ? inspection->coverage->relations
							   : list_make1_oid(listed->table));
		if (inspection->coverage == NULL || inspection->obstacle != NULL)
			registry_distrust(id);
		else
			trouble = build_if_due(&build);
	}
	registry_set_trouble(id, trouble, "");

	if (trouble != TROUBLE_NONE)
		return trouble == TROUBLE_LOCKED ? VISIT_POSTPONED : VISIT_STARVED;
	if (inspection->obstacle != NULL)
		return VISIT_DONE;
	return plan_next_visit(id, inspection->registration->options);
}

/* One filter's error must not keep the others from being built. */
static VisitOutcome
tend_or_report(const Registration *listed)
{
	MemoryContext context = AllocSetContextCreate(
		TopMemoryContext, "username_bloom build", ALLOCSET_DEFAULT_SIZES);
	volatile VisitOutcome outcome = VISIT_FAILED;

	MemoryContextSwitchTo(context);
	filter_in_hand = filter_id_of(listed);
	PG_TRY();
	{
		outcome = tend(listed);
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
		registry_set_trouble(filter_in_hand, TROUBLE_FAILED, error->message);
		RESUME_INTERRUPTS();
	}
	PG_END_TRY();
	registry_abandon(filter_in_hand);

	MemoryContextSwitchTo(TopMemoryContext);
	MemoryContextDelete(context);
	return outcome;
}

/* Returns the database's registrations. */
static List *
connect_to(Oid database)
{
	List *registrations;
	Form_pg_database row;

	BackgroundWorkerInitializeConnectionByOid(database, InvalidOid,
											  BGWORKER_BYPASS_ALLOWCONN);
	before_shmem_exit(release_reservation, 0);

	/* The database's owner can give us settings of their own choosing. */
	SetConfigOption("search_path", "pg_catalog, pg_temp", PGC_SUSET,
					PGC_S_OVERRIDE);
	SetConfigOption("default_transaction_isolation", "read committed",
					PGC_SUSET, PGC_S_OVERRIDE);
	pgstat_report_activity(STATE_RUNNING, "checking filters");

	MemoryContextSwitchTo(TopMemoryContext);
	step_begin();
	row = (Form_pg_database) GETSTRUCT(
		SearchSysCacheCopy1(DATABASEOID, ObjectIdGetDatum(database)));
	database_name = NameStr(row->datname);

	/* This gives us no rights.  It lets the owner's DROP ... FORCE end us. */
	MyProc->roleId = row->datdba;

	registrations = registration_list(InvalidOid);
	step_end();
	return registrations;
}

void
username_bloom_worker_main(Datum desk)
{
	Oid database = visits_take_desk(DatumGetInt32(desk));
	VisitOutcome outcome = VISIT_DONE;
	List *registrations;
	ListCell *cell;

	if (!OidIsValid(database))
		return;
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	registrations = connect_to(database);

	/* Removals come first, since they make room. */
	foreach (cell, registry_list(database))
	{
		FilterId id = ((Filter *) lfirst(cell))->id;

		if (registration_find(registrations, id.trigger) == NULL)
			registry_remove(id);
	}
	foreach (cell, registrations)
	{
		VisitOutcome its_outcome = registry_claim(filter_id_of(lfirst(cell)))
									   ? tend_or_report(lfirst(cell))
									   : VISIT_STARVED;

		outcome = Max(outcome, its_outcome);
	}
	visits_report(outcome);
}
