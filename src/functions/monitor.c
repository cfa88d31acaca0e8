/*
 * monitor.c
 *		The SQL functions that report on filters.
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/dbcommands.h"
#include "funcapi.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"
#include "utils/tuplestore.h"
#include "utils/wait_event.h"

#include "base/compat.h"
#include "base/settings.h"
#include "build/status.h"
#include "metadata/default_filter.h"
#include "metadata/index_match.h"
#include "metadata/resolve_target.h"
#include "shmem/filter_access.h"

SQL_FUNCTION(username_bloom_filter_status);
SQL_FUNCTION(username_bloom_pool_status);
SQL_FUNCTION(username_bloom_server_filter_status);
SQL_FUNCTION(username_bloom_wait_ready);

#define FILTER_COLUMNS 19
#define POLL_MS 5

static const char *const state_names[] = {[FILTER_READY] = "ready",
										  [FILTER_BUILDING] = "building",
										  [FILTER_BYPASSED] = "bypassed"};

typedef struct Row
{
	int count;
	Datum values[FILTER_COLUMNS];
	bool isnull[FILTER_COLUMNS];
} Row;

/* Appends a column to the row; it is NULL unless "known". */
static void
add_column(Row *row, bool known, Datum value)
{
	Assert(row->count < FILTER_COLUMNS);

	row->isnull[row->count] = !known;
	row->values[row->count++] = value;
}

/* Appends the columns from "names" to "estimated_rate". */
static void
add_size_columns(Row *row, const Status *status,
				 const Registration *registration)
{
	const FilterInfo *info = &status->info;
	bool visible = status_size_is_visible(registration->table);
	bool known = visible && status->state == FILTER_READY;
	BloomLoad load = known ? filter_measure(&info->filter) : (BloomLoad){0, 0};

	add_column(row, known, Int64GetDatum(info->names));
	add_column(row, known, Int64GetDatum(info->record.capacity));
	add_column(row, visible,
			   Int64GetDatum(
				   known ? filter_bytes(info->size, info->locator_size) : 0));
	add_column(row, known, Int32GetDatum(info->size.hashes));
	add_column(row, known, Float8GetDatum(load.fill));
	add_column(row, true, Float8GetDatum(registration->options.rate));
	add_column(row, known, Float8GetDatum(load.rate));
}

static void
add_activity_columns(Row *row, const FilterInfo *info)
{
	LookupCounts counts = filter_lookup_counts(&info->filter);
	bool built = info->record.finished_at != 0;
	Interval *duration = palloc0(sizeof(Interval));

	duration->time = info->record.duration_us;
	add_column(row, true, Int64GetDatum(counts.lookups));
	add_column(row, true, Int64GetDatum(counts.definitely_free));
	add_column(row, true, Int64GetDatum(counts.false_positives));
	add_column(row, true, Int64GetDatum(info->builds));
	add_column(row, info->building, Float8GetDatum(info->progress));
	add_column(row, built, TimestampTzGetDatum(info->record.finished_at));
	add_column(row, built, IntervalPGetDatum(duration));
}

/*
 * Adds one filter's row to the result.  Monitoring must not hang behind a
 * migration, so this waits for no table lock.
 */
static void
report_filter(ReturnSetInfo *result, Registration *registration,
			  const Registration *default_filter)
{
	bool is_default = default_filter != NULL &&
					  default_filter->trigger == registration->trigger;
	Eligibility *eligibility = NULL;
	Row row = {0};
	Status status;
	Oid index;

	if (ConditionalLockRelationOid(registration->table, AccessShareLock))
	{
		Oid table = registration->table;

		registration =
			registration_find(index_match_table(table), registration->trigger);
		if (registration == NULL)
		{
			UnlockRelationOid(table, AccessShareLock);
			return;
		}
		eligibility = status_check_and_unlock(registration);
	}
	status = status_of(registration, eligibility);
	index = eligibility != NULL
				? eligibility->source.index
				: get_relname_relid(registration->index_name,
									get_rel_namespace(registration->table));

	add_column(&row, OidIsValid(index), ObjectIdGetDatum(index));
	add_column(&row, true, ObjectIdGetDatum(registration->table));
	add_column(&row, true, BoolGetDatum(is_default));
	add_column(&row, true, CStringGetTextDatum(state_names[status.state]));
	add_column(&row, status.reason != NULL,
			   status.reason != NULL ? CStringGetTextDatum(status.reason) : 0);
	add_size_columns(&row, &status, registration);
	add_activity_columns(&row, &status.info);
	Assert(row.count == FILTER_COLUMNS);
	tuplestore_putvalues(result->setResult, result->setDesc, row.values,
						 row.isnull);
}

/*
 * Returns the rows of the view username_bloom.filters: one for each filter that
 * the user may see.  Keeps no table lock.
 */
Datum
username_bloom_filter_status(PG_FUNCTION_ARGS)
{
	const Registration *default_filter = default_find();
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, registration_list(InvalidOid))
	{
		Registration *registration = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (status_is_visible(registration->table))
			report_filter((ReturnSetInfo *) fcinfo->resultinfo, registration,
						  default_filter);
	}
	PG_RETURN_VOID();
}

/* Returns one row on the use of the memory pool and the filter slots. */
Datum
username_bloom_pool_status(PG_FUNCTION_ARGS)
{
	bool exists = registry_exists();
	RegistryUsage usage = exists ? registry_usage() : (RegistryUsage){0};
	uint64 blocks = usage.total_blocks;
	Datum values[] = {
		Int64GetDatum(blocks * BLOOM_BLOCK_BYTES),
		Int64GetDatum(usage.used_blocks * BLOOM_BLOCK_BYTES),
		Int64GetDatum((blocks - usage.used_blocks) * BLOOM_BLOCK_BYTES),
		Int64GetDatum(usage.largest_gap * BLOOM_BLOCK_BYTES),
		Int32GetDatum(exists ? setting_max_filters : 0),
		Int32GetDatum(usage.filters),
	};
	bool isnull[lengthof(values)] = {0};
	TupleDesc description;

	get_call_result_type(fcinfo, NULL, &description);
	PG_RETURN_DATUM(
		HeapTupleGetDatum(heap_form_tuple(description, values, isnull)));
}

/*
 * Returns the rows of the view username_bloom.server_filters: one for each
 * filter of any database.
 */
Datum
username_bloom_server_filter_status(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *summaries = registry_exists() ? registry_summarize() : NIL;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, summaries)
	{
		FilterSummary *filter = lfirst(cell);
		char *database = get_database_name(filter->database);
		bool named = NameStr(filter->index_name)[0] != '\0';
		FilterState state = filter->has_bits   ? FILTER_READY
							: filter->bypassed ? FILTER_BYPASSED
											   : FILTER_BUILDING;
		Row row = {0};

		if (database == NULL)
			continue;
		add_column(&row, true,
				   DirectFunctionCall1(namein, CStringGetDatum(database)));
		add_column(&row, named, NameGetDatum(&filter->schema_name));
		add_column(&row, named, NameGetDatum(&filter->index_name));
		add_column(&row, true, CStringGetTextDatum(state_names[state]));
		add_column(&row, true,
				   Int64GetDatum(filter->wanted_blocks * BLOOM_BLOCK_BYTES));
		add_column(&row, true,
				   Int64GetDatum(filter->held_blocks * BLOOM_BLOCK_BYTES));
		tuplestore_putvalues(result->setResult, result->setDesc, row.values,
							 row.isnull);
	}
	PG_RETURN_VOID();
}

typedef enum Readiness
{
	READY,
	NOT_YET,
	NOT_BEFORE_COMMIT, /* this transaction has attached the filter */
	NOT_BEFORE_UNLOCK  /* the build waits for this transaction's lock */
} Readiness;

/*
 * True if this transaction has a lock that keeps a worker out.  One that has
 * begun to build needs only a reader's lock, and otherwise a writer's.
 */
static bool
holds_up_build(const Eligibility *eligibility, const Status *status)
{
	LOCKMODE conflicting =
		status->info.building ? AccessExclusiveLock : ShareLock;
	ListCell *cell;

	foreach (cell, status->state != FILTER_BYPASSED
					   ? eligibility->tree->relations
					   : NIL)
	{
		if (relation_is_locked(lfirst_oid(cell), conflicting))
			return true;
	}
	return false;
}

/*
 * Checks once whether the filter is ready, without waiting for a table lock. If
 * it is not, sets *reason.  Unless *hurried is set, it also has the build start
 * without any pause, and sets that.
 */
static Readiness
readiness_of(NamedRelation *named, bool *hurried, const char **reason)
{
	Eligibility *eligibility;
	ResolvedTarget resolved;
	Status status;
	Oid table = named->table;

	*reason = "another transaction holds a lock on the table";
	if (!ConditionalLockRelationOid(table, AccessShareLock))
		return NOT_YET;
	if (resolve_recreated_relation(named))
	{
		UnlockRelationOid(table, AccessShareLock);
		return NOT_YET;
	}
	resolved = resolve_target(named, TARGET_TO_MANAGE);
	resolve_require_filter(&resolved);
	eligibility = status_check_and_unlock(resolved.registration);
	if (eligibility == NULL)
		return NOT_YET;

	status = status_of(resolved.registration, eligibility);
	if (status.state == FILTER_READY && !status.build_pending)
		return READY;
	if (TransactionIdIsCurrentTransactionId(resolved.registration->written_by))
		return NOT_BEFORE_COMMIT;
	if (holds_up_build(eligibility, &status))
		return NOT_BEFORE_UNLOCK;

	*reason = status.reason != NULL
				  ? status.reason
				  : "the filter is in use, and is being rebuilt";
	if (!*hurried && registry_exists())
		registry_end_pause(filter_id_of(resolved.registration));
	*hurried = true;
	return NOT_YET;
}

/*
 * username_bloom.wait_ready(): polls until the filter is in use with no build
 * pending, or until the timeout.  Holds no table lock while it sleeps, so that
 * DDL can take one.  The caller's snapshot is held throughout.
 */
Datum
username_bloom_wait_ready(PG_FUNCTION_ARGS)
{
	NamedRelation named = resolve_relation(PG_GETARG_OID(0));
	TimestampTz start = GetCurrentTimestamp();
	TimestampTz deadline = DatumGetTimestampTz(
		DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(start),
							PG_GETARG_DATUM(1)));
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "username_bloom wait", ALLOCSET_DEFAULT_SIZES);
	Readiness readiness;
	const char *reason;

	/* Only a caller who is going to wait cuts a pause short. */
	bool hurried = deadline == start;

	if (deadline < start)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("timeout must not be negative"),
				errhint("Pass '0' to ask without waiting."));
	if (!status_is_visible(named.table))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE,
					   get_rel_name(named.table));

	for (;;)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		AcceptInvalidationMessages();
		readiness = readiness_of(&named, &hurried, &reason);
		MemoryContextSwitchTo(caller);
		if (readiness != NOT_YET || GetCurrentTimestamp() >= deadline)
			break;

		MemoryContextReset(scratch);
		(void) WaitLatch(MyLatch,
						 WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 POLL_MS, PG_WAIT_EXTENSION);
		ResetLatch(MyLatch);
		CHECK_FOR_INTERRUPTS();
	}

	if (readiness == NOT_YET)
		ereport(NOTICE, errmsg("the filter is not ready: %s", reason));
	else if (readiness != READY)
		ereport(
			NOTICE,
			readiness == NOT_BEFORE_COMMIT
				? errmsg(
					  "the filter is built when this transaction has committed")
				: errmsg(
					  "the filter is not ready: its build waits for a lock that this transaction holds"),
			errhint(
				"Call username_bloom.wait_ready() in a later transaction."));
	PG_RETURN_BOOL(readiness == READY);
}
