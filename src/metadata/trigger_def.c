/*
 * trigger_def.c
 *		Recognising a filter's trigger, and its copies on partitions.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "nodes/primnodes.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/catalog.h"
#include "metadata/trigger_def.h"

/* The extension's OID; InvalidOid if it is not installed in this database. */
Oid
extension_oid(void)
{
	return get_extension_oid(EXTENSION_NAME, true);
}

/* Looks up a function in the username_bloom schema; InvalidOid if missing. */
Oid
extension_function(const char *name, const Oid *argument_types, int count)
{
	if (!OidIsValid(extension_oid()))
		return InvalidOid;
	return GetSysCacheOid3(
		PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
		PointerGetDatum(buildoidvector(argument_types, count)),
		ObjectIdGetDatum(get_namespace_oid(EXTENSION_NAME, true)));
}

/* The trigger function; InvalidOid if the extension is not installed. */
Oid
trigger_def_function(void)
{
	return extension_function(TRIGGER_FUNCTION_NAME, NULL, 0);
}

/* True if the node is a reference to this column of NEW. */
static bool
is_new_column(Node *node, AttrNumber number)
{
	return IsA(node, Var) && ((Var *) node)->varno == PRS2_NEW_VARNO &&
		   ((Var *) node)->varattno == number;
}

/* True if a call's arguments are NEW.tableoid and NEW.ctid. */
bool
trigger_def_passes_new_row(List *arguments)
{
	return is_new_column(linitial(arguments), TableOidAttributeNumber) &&
		   is_new_column(lsecond(arguments), SelfItemPointerAttributeNumber);
}

/* True if the trigger calls feed() for every inserted or updated row. */
bool
trigger_def_is_intact(const Trigger *trigger)
{
	FuncExpr *call =
		trigger->tgqual != NULL ? stringToNode(trigger->tgqual) : NULL;

	return trigger_def_fires_after_every_row(trigger) && call != NULL &&
		   IsA(call, FuncExpr) &&
		   call->funcid ==
			   extension_function("feed", (Oid[]){OIDOID, TIDOID}, 2) &&
		   trigger_def_passes_new_row(call->args);
}

/*
 * Returns a copy of a trigger's row in pg_trigger, or NULL.  A NULL snapshot
 * means the catalog snapshot.
 */
Form_pg_trigger
trigger_def_row(Oid trigger, Snapshot snapshot)
{
	List *rows = catalog_rows(TriggerRelationId, TriggerOidIndexId,
							  Anum_pg_trigger_oid, trigger, snapshot);

	return rows != NIL ? catalog_form(linitial(rows)) : NULL;
}

/* A column of a pg_trigger row that Form_pg_trigger leaves out */
NullableDatum
trigger_def_column(HeapTuple row, AttrNumber column)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	NullableDatum result;

	result.value =
		heap_getattr(row, column, RelationGetDescr(catalog), &result.isnull);
	table_close(catalog, AccessShareLock);
	return result;
}

/* A palloc'd Trigger with the events and the WHEN clause of a pg_trigger row */
Trigger *
trigger_def_from_row(HeapTuple row)
{
	Form_pg_trigger form = catalog_form(row);
	NullableDatum clause = trigger_def_column(row, Anum_pg_trigger_tgqual);
	Trigger *trigger = palloc0(sizeof(Trigger));

	trigger->tgtype = form->tgtype;
	trigger->tgnattr = (int16) form->tgattr.dim1;
	trigger->tgqual = clause.isnull ? NULL : TextDatumGetCString(clause.value);
	return trigger;
}

/* Copies of the database's rows in pg_trigger, but for partitions' copies */
List *
trigger_def_all_roots(void)
{
	return catalog_rows(TriggerRelationId, InvalidOid,
						Anum_pg_trigger_tgparentid, InvalidOid, NULL);
}

/* Copies of the table's rows in pg_trigger.  Needs no lock on the table. */
List *
trigger_def_rows(Oid table)
{
	return catalog_rows(TriggerRelationId, TriggerRelidNameIndexId,
						Anum_pg_trigger_tgrelid, table, NULL);
}

/*
 * Follows a partition's copy of a trigger up to the original, and returns that
 * one's OID.  Needs no lock on any table.
 */
Oid
trigger_def_root(Oid trigger, Snapshot snapshot)
{
	Form_pg_trigger row;

	while ((row = trigger_def_row(trigger, snapshot)) != NULL &&
		   OidIsValid(row->tgparentid))
		trigger = row->tgparentid;
	return trigger;
}

/*
 * Lists the triggers of the filters that a table's rows belong in, including
 * those of the tables above a partition.  It reads the catalog, since the
 * relcache has no triggers for a table whose relhastriggers was turned off.
 */
List *
trigger_def_list_roots(Oid table)
{
	List *roots = NIL;
	ListCell *cell;

	foreach (cell, trigger_def_rows(table))
	{
		Form_pg_trigger row = catalog_form(lfirst(cell));

		if (trigger_def_may_be_filters(row))
			roots = lappend_oid(roots, trigger_def_root(row->oid, NULL));
	}
	return roots;
}

/* True if the name begins as that of every filter's trigger does. */
bool
trigger_name_has_prefix(const char *trigger_name)
{
	return strncmp(trigger_name, TRIGGER_NAME_PREFIX,
				   strlen(TRIGGER_NAME_PREFIX)) == 0;
}

/*
 * True if the trigger or its function is named as a filter's is.  That holds
 * even while the extension's schema has another name.
 */
bool
trigger_def_may_be_filters(Form_pg_trigger row)
{
	const char *function =
		row->tgisinternal ? NULL : get_func_name(row->tgfoid);

	return trigger_name_has_prefix(NameStr(row->tgname)) ||
		   (function != NULL && strcmp(function, TRIGGER_FUNCTION_NAME) == 0);
}
