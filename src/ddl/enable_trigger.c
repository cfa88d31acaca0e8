/*
 * enable_trigger.c
 *		Keeping a filter's trigger ENABLE ALWAYS.
 *
 * Fixtures and data-only restores end with ENABLE TRIGGER ALL, meaning to put
 * things back as they were.  But that leaves every trigger off for sessions
 * that run as "replica", and a filter cannot be used with such a trigger.  So
 * we finish the command by making ours ALWAYS again, under the locks that it
 * has taken.  DISABLE TRIGGER and ENABLE REPLICA TRIGGER are left to stand.
 *
 * CREATE TRIGGER gets the same treatment, since a schema tool may copy our
 * trigger's definition without the ALTER TABLE that follows it in a dump.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "base/catalog.h"
#include "base/compat.h"
#include "ddl/enable_trigger.h"
#include "metadata/trigger_def.h"

/*
 * The table of an ALTER TABLE that has a plain ENABLE TRIGGER, or of a CREATE
 * TRIGGER that may make a filter's.  NULL for any other statement.
 */
RangeVar *
enable_trigger_table(Node *statement)
{
	AlterTableStmt *alter = (AlterTableStmt *) statement;
	CreateTrigStmt *create = (CreateTrigStmt *) statement;
	ListCell *cell;

	if (IsA(create, CreateTrigStmt) &&
		strcmp(strVal(llast(create->funcname)), TRIGGER_FUNCTION_NAME) == 0)
		return create->relation;
	foreach (cell, IsA(alter, AlterTableStmt) ? alter->cmds : NIL)
	{
		AlterTableType type = lfirst_node(AlterTableCmd, cell)->subtype;

		if (type == AT_EnableTrig || type == AT_EnableTrigAll ||
			type == AT_EnableTrigUser)
			return alter->relation;
	}
	return NULL;
}

/* Does what ENABLE ALWAYS TRIGGER does, to a locked table's enabled filters. */
static void
restore_triggers(Oid table, Oid function)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	ListCell *cell;

	foreach (cell, trigger_def_rows(table))
	{
		HeapTuple row = lfirst(cell);
		Form_pg_trigger trigger = catalog_form(row);

		if (trigger->tgenabled != TRIGGER_FIRES_ON_ORIGIN ||
			trigger->tgfoid != function ||
			!trigger_def_is_intact(trigger_def_from_row(row)))
			continue;
		trigger->tgenabled = TRIGGER_FIRES_ALWAYS;
		CatalogTupleUpdate(catalog, &row->t_self, row);
		invalidate_relation(table);

		/* Rows may have bypassed the trigger, so object_hook.c must be told. */
		InvokeObjectPostAlterHook(TriggerRelationId, trigger->oid, 0);
	}
	table_close(catalog, RowExclusiveLock);
}

/*
 * Makes the filters' enabled triggers ALWAYS on a table that has just been
 * altered, and on its partitions.  It takes no lock on them, and skips any that
 * the command did not lock, as with ONLY.
 */
void
enable_trigger_finish(const RangeVar *name)
{
	Oid function = trigger_def_function();
	Oid root;
	ListCell *cell;

	if (!OidIsValid(function))
		return;

	CommandCounterIncrement();
	root = RangeVarGetRelid(name, NoLock, true);

	/* Any role with the TRIGGER privilege can create one, but not enable it. */
	if (!OidIsValid(root) || !role_owns(GetUserId(), root))
		return;
	foreach (cell, find_all_inheritors(root, NoLock, NULL))
	{
		if (relation_is_locked(lfirst_oid(cell), ShareRowExclusiveLock))
			restore_triggers(lfirst_oid(cell), function);
	}
	CommandCounterIncrement();
}
