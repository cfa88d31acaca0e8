/*
 * manage.c
 *		The SQL functions that set filters up and take them down.
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_trigger.h"
#include "funcapi.h"
#include "utils/lsyscache.h"

#include "metadata/resolve_target.h"
#include "shmem/counters.h"
#include "metadata/default_filter.h"
#include "metadata/eligibility.h"
#include "metadata/index_match.h"
#include "shmem/worker_queue.h"

PG_FUNCTION_INFO_V1(username_bloom_attach);
PG_FUNCTION_INFO_V1(username_bloom_detach);
PG_FUNCTION_INFO_V1(username_bloom_rebuild);
PG_FUNCTION_INFO_V1(username_bloom_reset_counters);
PG_FUNCTION_INFO_V1(username_bloom_estimate);

static double
checked_rate(double rate)
{
	/* NaN fails both comparisons. */
	if (!(rate >= MIN_RATE && rate <= MAX_RATE))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("false_positive_rate %g is out of range", rate),
				errhint("Use a rate from %f to %g; %g is one in a hundred.",
						MIN_RATE, MAX_RATE, DEFAULT_RATE));
	return rate;
}

static int64
checked_count(const char *parameter, int64 count)
{
	if (count < 1 || count > MAX_CAPACITY)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("%s %lld is out of range", parameter, (long long) count),
			errhint("Use a number from 1 to %lld.", (long long) MAX_CAPACITY));
	return count;
}

/* Returns the coverage of an index that can have a filter. */
static Coverage *
check_attachable(const IndexShape *shape)
{
	Coverage *coverage = coverage_of(shape, ShareRowExclusiveLock, true);
	const char *objection =
		shape->unhashable != NULL ? shape->unhashable : coverage->gap;

	if (get_rel_persistence(shape->table) == RELPERSISTENCE_TEMP)
		objection = "its table is temporary";
	if (objection != NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot keep a filter for index \"%s\": %s", shape->name,
				   objection),
			errhint(
				"username_maybe_taken() can still be given this index, and answers without a filter."));
	return coverage;
}

/* The registration to change, or a blank one, and the index to give it */
static Choice
choose_for_attach(const NamedRelation *named)
{
	Choice choice = choice_of(named);

	if (choice.shape == NULL)
		choice.shape = choice_among_indexes(named->table);
	if (choice.registration == NULL)
		choice.registration =
			succession_find_orphan(choice.registrations, choice.shape);
	if (choice.registration == NULL)
	{
		choice.registration = palloc0(sizeof(Registration));
		choice.registration->table = named->table;
	}
	return choice;
}

Datum
username_bloom_attach(PG_FUNCTION_ARGS)
{
	FilterOptions options;
	Registration *registration;
	const Coverage *coverage;
	NamedRelation named;
	Choice choice;
	bool is_default;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(3))
		ereport(
			ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
			errmsg(
				"target, false_positive_rate and make_default must not be null"),
			errhint("Leave an argument out to get its default."));
	options.rate = checked_rate(PG_GETARG_FLOAT8(1));
	options.capacity =
		PG_ARGISNULL(2) ? 0 : checked_count("capacity", PG_GETARG_INT64(2));
	PreventCommandIfReadOnly("username_bloom.attach()");

	choice_require_owner(choice_name(PG_GETARG_OID(0)).table);
	is_default = default_is_to_be_claimed(PG_GETARG_BOOL(3));
	named = choice_lock(PG_GETARG_OID(0), ShareRowExclusiveLock, true);
	choice = choose_for_attach(&named);
	coverage = check_attachable(choice.shape);

	registration = choice.registration;
	if (is_default)
		default_withdraw_others(registration);
	registration->options = options;
	registration->claims_default |= is_default;
	succession_record(registration, choice.shape);

	if (!OidIsValid(registration->trigger))
	{
		registration->trigger_name = registration_name_trigger(registration);
		registration_create(registration);
	}
	else
	{
		registration_update(registration,
							registration_name_trigger(registration));
		if (inspect_trigger(registration, coverage) != NULL)
			registration_create(registration);
	}

	if (!registry_exists())
		ereport(
			WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"username_bloom is not preloaded, so the index will answer every lookup"),
			errhint(
				"Add username_bloom to shared_preload_libraries and restart the server."));
	PG_RETURN_OID(choice.shape->index);
}

static Registration *
owned_registration(Oid relid, LOCKMODE mode)
{
	NamedRelation named = choice_lock(relid, mode, true);
	Choice choice = choice_of(&named);

	choice_require_filter(&choice);
	return choice.registration;
}

/* The same as DROP TRIGGER, and under the same lock */
Datum
username_bloom_detach(PG_FUNCTION_ARGS)
{
	ObjectAddress trigger;

	PreventCommandIfReadOnly("username_bloom.detach()");
	ObjectAddressSet(
		trigger, TriggerRelationId,
		owned_registration(PG_GETARG_OID(0), AccessExclusiveLock)->trigger);
	performDeletion(&trigger, DROP_RESTRICT, 0);
	PG_RETURN_VOID();
}

Datum
username_bloom_rebuild(PG_FUNCTION_ARGS)
{
	FilterId id =
		filter_id_of(owned_registration(PG_GETARG_OID(0), AccessShareLock));

	if (registry_exists())
	{
		registry_request_build(id);
		visits_request(MyDatabaseId);
	}
	PG_RETURN_VOID();
}

Datum
username_bloom_reset_counters(PG_FUNCTION_ARGS)
{
	FilterId id =
		filter_id_of(owned_registration(PG_GETARG_OID(0), AccessShareLock));
	Filter filter = {.slot = NO_SLOT};

	if (registry_exists())
		registry_read(id, &filter);
	if (filter.slot != NO_SLOT)
	{
		counters_flush();
		counters_reset_lookups(filter.slot);
	}
	PG_RETURN_VOID();
}

Datum
username_bloom_estimate(PG_FUNCTION_ARGS)
{
	int64 names = checked_count("names", PG_GETARG_INT64(0));
	BloomSize size =
		bloom_size_for_rate(names, checked_rate(PG_GETARG_FLOAT8(1)));
	Datum values[] = {
		Int64GetDatum(bloom_bytes(size)),
		Float8GetDatum((double) bloom_bytes(size) * BITS_PER_BYTE /
					   (double) names),
		Int32GetDatum(size.hashes),
		Float8GetDatum(bloom_expected_rate(size, names)),
	};
	bool isnull[lengthof(values)] = {0};
	TupleDesc description;

	get_call_result_type(fcinfo, NULL, &description);
	PG_RETURN_DATUM(
		HeapTupleGetDatum(heap_form_tuple(description, values, isnull)));
}
