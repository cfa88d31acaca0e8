/*
 * manage.c
 *		The SQL functions that attach, detach, rebuild and size filters.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_trigger.h"
#include "funcapi.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "metadata/citus.h"
#include "metadata/default_filter.h"
#include "metadata/eligibility.h"
#include "metadata/index_match.h"
#include "metadata/index_text.h"
#include "metadata/letter_case.h"
#include "metadata/resolve_target.h"
#include "metadata/trigger_name.h"

SQL_FUNCTION(username_bloom_attach);
SQL_FUNCTION(username_bloom_detach);
SQL_FUNCTION(username_bloom_rebuild);
SQL_FUNCTION(username_bloom_reset_counters);
SQL_FUNCTION(username_bloom_estimate);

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

/*
 * Raises an error unless the index can have a filter.  Returns its table and
 * that table's partitions.
 */
static List *
check_attachable(IndexDef *def)
{
	List *tables;
	const char *reason = eligibility_check_index(def, &tables);

	if (reason != NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot keep a filter for index \"%s\": %s", def->name,
				   reason),
			errhint(
				"username_maybe_taken() can still be given this index, and answers without a filter."));
	return tables;
}

static bool
trigger_needs_repair(const Registration *registration, List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		if (eligibility_check_trigger(registration, lfirst_oid(cell)) != NULL)
			return true;
	}
	return false;
}

/*
 * False if a filter on this table cannot become the default.  Otherwise it has
 * called default_lock(), which must come before the table's lock.
 */
static bool
may_become_default(Oid table, bool make_default)
{
	if (!make_default)
		return get_attnum(table, USUAL_NAME_COLUMN) != InvalidAttrNumber &&
			   !citus_is_shard(table) && default_is_vacant();
	if (citus_is_shard(table))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("the filter of shard \"%s\" cannot be the default",
				   get_rel_name(table)),
			errhint("Pass the shard as the first argument of each lookup."));
	default_lock();
	return true;
}

/* Finds the index to attach, and the registration to update or a blank one. */
static ResolvedTarget
resolve_for_attach(const NamedRelation *named, bool make_default)
{
	ResolvedTarget resolved = resolve_target(named, TARGET_TO_MANAGE);

	if (resolved.def == NULL)
		resolved.def = resolve_name_index(named->table, NIL, TARGET_TO_MANAGE);
	else if (named->relid == named->table &&
			 (make_default ||
			  get_attnum(named->table, USUAL_NAME_COLUMN) != InvalidAttrNumber))
	{
		/* The table's only filter may be on other columns than its names. */
		resolved.def = resolve_name_index(named->table, resolved.registrations,
										  TARGET_TO_MANAGE);
		resolved.registration =
			index_match_find(resolved.registrations, resolved.def->index);
	}
	if (resolved.registration == NULL)
		resolved.registration =
			index_match_find_unmatched(resolved.registrations, resolved.def);
	if (resolved.registration == NULL)
	{
		resolved.registration = palloc0(sizeof(Registration));
		resolved.registration->table = named->table;
	}
	return resolved;
}

/*
 * Warns if the index is case-sensitive and another on its column is not.
 * Whoever has attached that one too knows the difference.
 */
static void
warn_of_case(const Registration *registration)
{
	const IndexDef *def = registration->def;
	const IndexDef *folding =
		case_find_folding_index(def, index_def_load_valid(def->table));

	if (folding == NULL ||
		index_match_find(index_match_table(def->table), folding->index) != NULL)
		return;
	ereport(
		WARNING,
		errmsg("index \"%s\" is case-sensitive, but the application may not be",
			   def->name),
		errdetail(
			"With \"Alice\" stored, \"alice\" is free in this index. The table also has index %s.",
			index_text_describe(folding)),
		errhint("To ignore case, run: SELECT username_bloom.detach(%s); %s;",
				index_text_literal(def),
				index_text_attach_call(index_text_literal(folding),
									   registration->options,
									   default_is(registration))));
}

/*
 * username_bloom.attach(): creates, updates or repairs a filter's trigger, and
 * returns the index.  Takes ShareRowExclusiveLock, as CREATE TRIGGER does.  A
 * worker builds the filter after commit.
 */
Datum
username_bloom_attach(PG_FUNCTION_ARGS)
{
	FilterOptions options;
	Registration *registration;
	List *tables;
	NamedRelation named;
	ResolvedTarget resolved;
	bool make_default = PG_GETARG_BOOL(3);
	bool may_be_default;
	bool reads_username;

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

	named = resolve_relation(PG_GETARG_OID(0));
	resolve_require_owner(named.table);
	may_be_default = may_become_default(named.table, make_default);
	named = resolve_and_lock(PG_GETARG_OID(0), ShareRowExclusiveLock, true);
	resolved = resolve_for_attach(&named, make_default);
	tables = check_attachable(resolved.def);

	registration = resolved.registration;
	registration->options = options;
	reads_username = index_def_reads_column(resolved.def, USUAL_NAME_COLUMN);

	/* A default that has lost its index does not pass to other columns. */
	if (registration->def == NULL && !reads_username &&
		!equal(registration->columns, index_def_input_names(resolved.def)))
		registration->marked_default = false;

	/* A repair must not bring to life a mark that is only in a trigger's name.
	 */
	if (registration->replaced && !default_is(registration))
		registration->marked_default = false;

	/* Attaching a filter says that it is on the right table. */
	if (make_default || (may_be_default && reads_username))
		default_mark(registration);
	else if (!registration->marked_default)
		registration->former_tables = registration->successor = NIL;
	index_match_record(registration, resolved.def);

	if (!OidIsValid(registration->trigger))
	{
		registration->trigger_name = trigger_name_choose(registration);
		registration_create(registration);
	}
	else
	{
		registration_update(registration, trigger_name_choose(registration));
		if (trigger_needs_repair(registration, tables))
			registration_create(registration);
	}

	ereport(NOTICE, errmsg("the filter is on index %s",
						   index_text_describe(resolved.def)));
	warn_of_case(registration);
	if (!registry_exists())
		ereport(
			WARNING, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"username_bloom is not preloaded, so the index will answer every lookup"),
			errhint(
				"Add username_bloom to shared_preload_libraries and restart the server."));
	PG_RETURN_OID(resolved.def->index);
}

/* Locks the target's table, which the user must own, and returns its filter. */
static Registration *
owned_registration(Oid relid)
{
	NamedRelation named = resolve_and_lock(relid, AccessShareLock, true);
	ResolvedTarget resolved = resolve_target(&named, TARGET_TO_MANAGE);

	resolve_require_filter(&resolved);
	return resolved.registration;
}

/*
 * Returns the filter of a locked target, or raises an error that lists others.
 */
static Registration *
registration_to_detach(const NamedRelation *named)
{
	ResolvedTarget resolved;
	List *attached = NIL;
	ListCell *cell;

	if (registration_list(named->table) == NIL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("table \"%s\" has no filter", get_rel_name(named->table)));

	resolved = resolve_target(named, TARGET_TO_MANAGE);
	if (resolved.registration != NULL)
		return resolved.registration;

	foreach (cell, resolved.registrations)
	{
		Registration *other = lfirst(cell);

		if (other->def != NULL)
			attached = lappend(attached, other->def);
	}
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("index \"%s\" has no filter", resolved.def->name),
			attached != NIL ? errhint("Name an index that has one: %s.",
									  index_text_list(attached))
							: 0);
}

/* username_bloom.detach(): the same as DROP TRIGGER, and under the same lock */
Datum
username_bloom_detach(PG_FUNCTION_ARGS)
{
	ObjectAddress trigger;
	NamedRelation named;
	Registration *registration;

	PreventCommandIfReadOnly("username_bloom.detach()");
	named = resolve_and_lock(PG_GETARG_OID(0), AccessExclusiveLock, true);
	registration = registration_to_detach(&named);

	/* Of two marks, the other must not become the default by being left. */
	if (registration->marked_default && default_find() == NULL &&
		default_admits_mark())
		default_mark(registration);
	ObjectAddressSet(trigger, TriggerRelationId, registration->trigger);
	performDeletion(&trigger, DROP_RESTRICT, 0);
	CommandCounterIncrement();
	PG_RETURN_VOID();
}

/*
 * username_bloom.rebuild(): requests a build, and does not wait for it.  Takes
 * AccessShareLock on the table.
 */
Datum
username_bloom_rebuild(PG_FUNCTION_ARGS)
{
	FilterId id = filter_id_of(owned_registration(PG_GETARG_OID(0)));

	if (registry_exists())
		registry_request_build(id);
	PG_RETURN_VOID();
}

/*
 * username_bloom.reset_counters(): zeroes a filter's lookup counters.  Takes
 * AccessShareLock on the table.
 */
Datum
username_bloom_reset_counters(PG_FUNCTION_ARGS)
{
	FilterId id = filter_id_of(owned_registration(PG_GETARG_OID(0)));

	if (registry_exists())
		registry_reset_lookup_counts(id);
	PG_RETURN_VOID();
}

static int
checked_partitions(int partitions)
{
	if (partitions < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("partitions must not be negative"),
				errhint("Use 0 for a filter that does not locate partitions."));
	return partitions;
}

/*
 * username_bloom.estimate(): the size of a filter for given names and rate, and
 * with a third argument, of its locator too
 */
Datum
username_bloom_estimate(PG_FUNCTION_ARGS)
{
	int64 names = checked_count("names", PG_GETARG_INT64(0));
	BloomSize size =
		bloom_size_for_rate(names, checked_rate(PG_GETARG_FLOAT8(1)));
	int partitions =
		PG_NARGS() > 2 ? checked_partitions(PG_GETARG_INT32(2)) : 0;
	uint64 bytes =
		filter_bytes(size, locator_size_for_partitions(names, partitions));
	Datum values[] = {
		Int64GetDatum(bytes),
		Float8GetDatum((double) bytes * BITS_PER_BYTE / (double) names),
		Int32GetDatum(size.hashes),
		Float8GetDatum(bloom_expected_rate(size, names)),
	};
	bool isnull[lengthof(values)] = {0};
	TupleDesc description;

	get_call_result_type(fcinfo, NULL, &description);
	PG_RETURN_DATUM(
		HeapTupleGetDatum(heap_form_tuple(description, values, isnull)));
}
