/*
 * unique.c
 *		The SQL functions of a unique key across partitions.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "commands/event_trigger.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "metadata/resolve_target.h"
#include "metadata/unique_def.h"
#include "unique/check.h"
#include "unique/enforce.h"
#include "unique/follow.h"
#include "unique/restore.h"

SQL_FUNCTION(username_bloom_add_unique);
SQL_FUNCTION(username_bloom_drop_unique);
SQL_FUNCTION(username_bloom_is_unique);
SQL_FUNCTION(username_bloom_check_unique);
SQL_FUNCTION(username_bloom_guard_unique);

extern PGDLLEXPORT Datum username_bloom_attach(PG_FUNCTION_ARGS);

/* Attaches a filter, with the default options. */
static void
attach(Oid index)
{
	LOCAL_FCINFO(call, 4);

	InitFunctionCallInfoData(*call, NULL, 4, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){ObjectIdGetDatum(index), false};
	call->args[1] = (NullableDatum){Float8GetDatum(DEFAULT_RATE), false};
	call->args[2] = (NullableDatum){0, true};
	call->args[3] = (NullableDatum){BoolGetDatum(false), false};
	username_bloom_attach(call);
}

/*
 * username_bloom.add_unique(): makes a partitioned index's key unique, and
 * returns the index.  Keeps writers out until the transaction ends, as CREATE
 * UNIQUE INDEX does.
 */
Datum
username_bloom_add_unique(PG_FUNCTION_ARGS)
{
	NamedRelation named;
	ResolvedTarget resolved;
	const IndexDef *def;

	PreventCommandIfReadOnly("username_bloom.add_unique()");
	named = resolve_and_lock(PG_GETARG_OID(0), ShareRowExclusiveLock, true);
	if (get_rel_relkind(named.table) != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("table \"%s\" is not partitioned",
					   get_rel_name(named.table)),
				errhint("Use a UNIQUE constraint, or CREATE UNIQUE INDEX."));
	resolved = resolve_target(&named, TARGET_TO_MANAGE);
	resolve_require_index(&resolved);
	def = resolved.def;
	if (!def->valid)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("index \"%s\" is not valid", def->name),
				errhint("Attach an index of each partition to it."));

	if (resolved.registration == NULL)
		attach(def->index);
	if (def->unique)
		ereport(NOTICE, errmsg("index \"%s\" is unique already", def->name));
	else
		enforce_unique(def->index);
	PG_RETURN_OID(def->index);
}

/*
 * username_bloom.drop_unique(): undoes add_unique(), and leaves the filter.
 * Takes the lock that DROP TRIGGER does.
 */
Datum
username_bloom_drop_unique(PG_FUNCTION_ARGS)
{
	NamedRelation named;
	List *found = NIL;
	ListCell *cell;

	PreventCommandIfReadOnly("username_bloom.drop_unique()");
	named = resolve_and_lock(PG_GETARG_OID(0), AccessExclusiveLock, true);
	foreach (cell, unique_def_list(named.table))
	{
		const UniqueDef *unique = lfirst(cell);

		if (!unique->is_copy &&
			(named.relid == named.table || named.relid == unique->index))
			found = lappend(found, lfirst(cell));
	}

	if (list_length(found) > 1)
		ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
				errmsg("table \"%s\" has more than one unique key",
					   NameStr(named.name)),
				errhint("Name the index."));
	if (found == NIL)
		ereport(
			NOTICE,
			errmsg(
				"\"%s\" has no key that add_unique() has made unique, skipping",
				NameStr(named.name)));
	else
		unique_def_drop(linitial(found));
	PG_RETURN_VOID();
}

/*
 * username_bloom.is_unique(): true if every write is now checked for a
 * duplicate of the index's key, by PostgreSQL or by us.  Takes no lock.
 */
Datum
username_bloom_is_unique(PG_FUNCTION_ARGS)
{
	Oid index = PG_GETARG_OID(0);
	Oid table = IndexGetRelation(index, true);
	HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));

	if (!HeapTupleIsValid(row))
		PG_RETURN_NULL();
	PG_RETURN_BOOL(((Form_pg_index) GETSTRUCT(row))->indisunique ||
				   (((Form_pg_index) GETSTRUCT(row))->indisvalid &&
					unique_def_find(table, index) != NULL &&
					unique_def_unchecked_tables(table, index) == NIL));
}

/*
 * username_bloom.check_unique(): the trigger's WHEN clause.  Raises an error or
 * returns false, so the trigger function is never queued.
 */
Datum
username_bloom_check_unique(PG_FUNCTION_ARGS)
{
	FmgrInfo *function = fcinfo->flinfo;

	if (function->fn_extra == NULL)
		function->fn_extra = unique_check_create(function->fn_mcxt);
	unique_check_row(function->fn_extra, PG_GETARG_OID(0), PG_GETARG_OID(1),
					 (ItemPointer) PG_GETARG_POINTER(2), NULL);
	PG_RETURN_BOOL(false);
}

/* username_bloom.guard_unique(): the function of both event triggers */
Datum
username_bloom_guard_unique(PG_FUNCTION_ARGS)
{
	const EventTriggerData *event = (EventTriggerData *) fcinfo->context;
	ListCell *cell;

	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(
			ERROR, errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
			errmsg(
				"username_bloom.guard_unique() must be called as an event trigger"));
	if (strcmp(event->event, "ddl_command_start") == 0)
	{
		restore_command_start(event->parsetree);
		enforce_command_start(event->parsetree);
		follow_note_like(event->parsetree);
		PG_RETURN_VOID();
	}
	enforce_command_end(event->parsetree);
	follow_replaced_function(event->parsetree);
	foreach (cell, follow_copied_indexes(event->parsetree))
		DirectFunctionCall1(username_bloom_add_unique,
							ObjectIdGetDatum(lfirst_oid(cell)));
	PG_RETURN_VOID();
}
