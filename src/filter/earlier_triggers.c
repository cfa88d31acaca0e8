/*
 * earlier_triggers.c
 *		Finding WHEN clauses that can see a row before its key is in the filter.
 *
 * After a row's index entries are made, the WHEN clauses of its table's AFTER
 * ROW triggers run in order of trigger name.  A query in one that runs before
 * the filter's can see the row, while the filter still lacks its key.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "commands/trigger.h"

#include "filter/earlier_triggers.h"
#include "key/expr_calls.h"
#include "metadata/trigger_def.h"

/*
 * True if this pg_trigger row is for an enabled AFTER INSERT or UPDATE row
 * trigger, other than a filter's, whose WHEN clause may run a query.
 */
static bool
clause_may_run_query(HeapTuple row)
{
	Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(row);
	const Trigger *trigger = trigger_def_from_row(row);

	return trigger->tgqual != NULL && form->tgenabled != TRIGGER_DISABLED &&
		   TRIGGER_FOR_ROW(form->tgtype) && TRIGGER_FOR_AFTER(form->tgtype) &&
		   (TRIGGER_FOR_INSERT(form->tgtype) ||
			TRIGGER_FOR_UPDATE(form->tgtype)) &&
		   !trigger_def_is_intact(trigger) &&
		   expr_may_run_query(stringToNode(trigger->tgqual));
}

/*
 * True if the table or partition has a WHEN clause that runs before the
 * filter's and may run a query.  The answer holds until the table, or a
 * function, is invalidated.  Allocates in the current memory context.
 */
bool
earlier_triggers_may_run_query(const Registration *registration, Oid table)
{
	ListCell *cell;

	foreach (cell, trigger_def_rows(table))
	{
		HeapTuple row = lfirst(cell);

		if (strcmp(NameStr(((Form_pg_trigger) GETSTRUCT(row))->tgname),
				   registration->trigger_name) < 0 &&
			clause_may_run_query(row))
			return true;
	}
	return false;
}
