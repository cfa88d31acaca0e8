/*
 * enable_trigger.c
 *		Keeping a filter's trigger ENABLE ALWAYS through ENABLE TRIGGER.
 *
 * Fixtures and data-only restores end with ENABLE TRIGGER ALL, meaning to put
 * things back as they were.  But that leaves every trigger off for sessions
 * that run as "replica", and a filter cannot be used with such a trigger.  So
 * we finish the command by making ours ALWAYS again, under the locks that it
 * has taken.  DISABLE TRIGGER and ENABLE REPLICA TRIGGER are left to stand.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "utils/rel.h"

#include "base/catalog.h"
#include "base/compat.h"
#include "ddl/enable_trigger.h"
#include "metadata/trigger_def.h"

/* The table of an ALTER TABLE that has a plain ENABLE TRIGGER, or else NULL */
RangeVar *
enable_trigger_table(Node *statement)
{
	AlterTableStmt *alter = (AlterTableStmt *) statement;
	ListCell *cell;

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
	if (!OidIsValid(root))
		return;
	foreach (cell, find_all_inheritors(root, NoLock, NULL))
	{
		if (relation_is_locked(lfirst_oid(cell), ShareRowExclusiveLock))
			restore_triggers(lfirst_oid(cell), function);
	}
	CommandCounterIncrement();
}
