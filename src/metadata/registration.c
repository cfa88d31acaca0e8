/*
 * registration.c
 *		A filter's entry in the catalog, which is its trigger.
 *
 * The registration of a filter is a trigger on its table.  This file reads and
 * writes pg_trigger; trigger_args.c and trigger_name.c define how the filter's
 * settings are stored in the trigger's arguments and name.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "parser/parser.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/compat.h"
#include "metadata/registration.h"
#include "metadata/trigger_args.h"
#include "metadata/trigger_def.h"
#include "metadata/trigger_name.h"

/*
 * Keys are added in the WHEN clause, which runs right after each row's index
 * entries are made.  The trigger function would run only when the statement
 * ends, long after a volatile function in the statement can see the row.
 */
#define TRIGGER_TEMPLATE \
	"CREATE OR REPLACE TRIGGER a_trigger AFTER INSERT OR UPDATE ON a_table " \
	"FOR EACH ROW WHEN (username_bloom.feed(NEW.tableoid, NEW.ctid)) " \
	"EXECUTE FUNCTION username_bloom.registration()"

/*
 * Parses a pg_trigger row.  Returns NULL if it is not a filter's trigger, or is
 * only a partition's copy of one.  "function" is our trigger function.
 */
static Registration *
read_row(HeapTuple row, Oid function)
{
	Form_pg_trigger trigger = (Form_pg_trigger) GETSTRUCT(row);
	Registration blank;
	Registration *registration;

	if (OidIsValid(trigger->tgparentid) ||
		(trigger->tgfoid != function &&
		 !trigger_name_has_prefix(NameStr(trigger->tgname))))
		return NULL;

	blank = (Registration){
		.trigger = trigger->oid,
		.table = trigger->tgrelid,
		.trigger_name = pstrdup(NameStr(trigger->tgname)),
		.written_by = HeapTupleHeaderGetXmin(row->t_data),
		.feeds_every_row = trigger_def_is_intact(trigger_def_from_row(row)),
		.options = {DEFAULT_RATE, 0},
	};
	registration = palloc(sizeof(Registration));
	*registration = blank;
	if (trigger->tgfoid == function &&
		trigger_args_parse(registration, trigger_args_of_row(row)))
		return registration;

	*registration = blank;
	registration->replaced = true;

	return trigger_name_parse(registration) ? registration : NULL;
}

static int
compare_ages(const ListCell *a, const ListCell *b)
{
	return oid_cmp(&((Registration *) lfirst(a))->trigger,
				   &((Registration *) lfirst(b))->trigger);
}

/*
 * Returns the table's registrations, palloc'd, in order of trigger OID (oldest
 * first), with "def" unset.  InvalidOid means every table of the database.
 * Needs no lock on the table.
 */
List *
registration_list(Oid table)
{
	Oid function = trigger_def_function();
	List *registrations = NIL;
	ListCell *cell;

	if (!OidIsValid(function))
		return NIL;
	foreach (cell, OidIsValid(table) ? trigger_def_rows(table)
									 : trigger_def_all_roots())
	{
		Registration *registration = read_row(lfirst(cell), function);

		if (registration != NULL &&
			!isAnyTempNamespace(get_rel_namespace(registration->table)))
			registrations = lappend(registrations, registration);
	}
	list_sort(registrations, compare_ages);
	return registrations;
}

/* Returns the list's registration that has this trigger, or NULL. */
Registration *
registration_find(List *registrations, Oid trigger)
{
	ListCell *cell;

	foreach (cell, registrations)
	{
		if (((Registration *) lfirst(cell))->trigger == trigger)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Takes the locks for registration_update(), which hold up only DDL, and reads
 * the registration again.  Returns NULL if it is gone, or if "wait" is false
 * and a lock is not available.
 */
Registration *
registration_lock(const Registration *registration, bool wait)
{
	LOCKTAG tag;

	if (wait)
		LockRelationOid(registration->table, RowExclusiveLock);
	else if (!ConditionalLockRelationOid(registration->table, RowExclusiveLock))
		return NULL;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, TriggerRelationId,
					   registration->trigger, 0);
	if (LockAcquire(&tag, ExclusiveLock, false, !wait) == LOCKACQUIRE_NOT_AVAIL)
		return NULL;
	InvalidateCatalogSnapshot();
	return registration_find(registration_list(registration->table),
							 registration->trigger);
}

/*
 * Creates or replaces the trigger, on the table and all its partitions, and
 * sets registration->trigger.  The caller holds ShareRowExclusiveLock on the
 * table.
 */
void
registration_create(Registration *registration)
{
	RawStmt *parsed = linitial(raw_parser(TRIGGER_TEMPLATE, RAW_PARSE_DEFAULT));
	CreateTrigStmt *statement = castNode(CreateTrigStmt, parsed->stmt);
	ObjectAddress trigger;
	ObjectAddress extension;

	Assert(relation_is_locked(registration->table, ShareRowExclusiveLock));

	statement->trigname = registration->trigger_name;
	statement->args = trigger_args_format(registration);

	/* Logical apply and bulk loaders skip a trigger that is not ALWAYS. */
	trigger = CreateTriggerFiringOn(statement, TRIGGER_TEMPLATE,
									registration->table, InvalidOid, InvalidOid,
									InvalidOid, InvalidOid, InvalidOid, NULL,
									false, false, TRIGGER_FIRES_ALWAYS);
	registration->trigger = trigger.objectId;

	/* This lets DROP EXTENSION take the trigger along without CASCADE. */
	ObjectAddressSet(extension, ExtensionRelationId, extension_oid());
	recordDependencyOn(&trigger, &extension, DEPENDENCY_AUTO_EXTENSION);
	CommandCounterIncrement();
}

/* Sets one trigger's name, and its arguments unless those are NIL. */
static void
update_row(Relation catalog, Oid trigger, const char *name, List *arguments)
{
	Datum values[Natts_pg_trigger] = {0};
	bool isnull[Natts_pg_trigger] = {0};
	bool replace[Natts_pg_trigger] = {0};
	HeapTuple row =
		get_catalog_object_by_oid(catalog, Anum_pg_trigger_oid, trigger);
	StringInfoData bytes;
	ListCell *cell;

	initStringInfo(&bytes);
	foreach (cell, arguments)
		appendBinaryStringInfo(&bytes, strVal(lfirst(cell)),
							   (int) strlen(strVal(lfirst(cell))) + 1);
	values[Anum_pg_trigger_tgargs - 1] =
		PointerGetDatum(cstring_to_text_with_len(bytes.data, bytes.len));
	values[Anum_pg_trigger_tgnargs - 1] = Int16GetDatum(list_length(arguments));
	replace[Anum_pg_trigger_tgargs - 1] = arguments != NIL;
	replace[Anum_pg_trigger_tgnargs - 1] = arguments != NIL;

	row = heap_modify_tuple(row, RelationGetDescr(catalog), values, isnull,
							replace);
	namestrcpy(&((Form_pg_trigger) GETSTRUCT(row))->tgname, name);
	CatalogTupleUpdate(catalog, &row->t_self, row);
	CacheInvalidateRelcacheByRelid(((Form_pg_trigger) GETSTRUCT(row))->tgrelid);
}

/*
 * Stores new trigger arguments, and a new name unless that is NULL.  Unlike
 * trigger DDL, this does not invalidate the filter: neither affects when the
 * trigger runs.
 *
 * The caller has locked the table against DDL.  The partitions' copies of the
 * trigger must have the same name, but nobody reads their arguments.
 */
void
registration_update(Registration *registration, const char *new_name)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	char *name =
		pstrdup(new_name != NULL ? new_name : registration->trigger_name);
	List *tables = list_make1_oid(registration->table);

	/* A replaced trigger's arguments may be for somebody else's function. */
	List *arguments =
		registration->replaced ? NIL : trigger_args_format(registration);
	ListCell *cell;

	Assert(OidIsValid(registration->trigger));

	if (strcmp(name, registration->trigger_name) != 0)
		tables = find_all_inheritors(registration->table, ShareRowExclusiveLock,
									 NULL);
	foreach (cell, tables)
	{
		Oid trigger =
			get_trigger_oid(lfirst_oid(cell), registration->trigger_name, true);

		if (trigger_def_root(trigger, NULL) == registration->trigger)
			update_row(catalog, trigger, name, arguments);
	}
	table_close(catalog, RowExclusiveLock);
	registration->trigger_name = name;
	CommandCounterIncrement();
}

/*
 * Like registration_update(), with the name that attach() would choose.  A
 * partitioned table's trigger keeps its name while its arguments are intact,
 * because renaming it would lock every partition.
 */
void
registration_update_and_rename(Registration *registration)
{
	registration_update(registration, has_subclass(registration->table) &&
											  !registration->replaced
										  ? NULL
										  : trigger_name_choose(registration));
}
