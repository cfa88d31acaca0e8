/*
 * earlier_triggers.c
 *		Finding WHEN clauses that can see a row before its key is in the filter.
 *
 * After a row's index entries are made, the WHEN clauses of its table's AFTER
 * ROW triggers run in order of trigger name.  A query in one that runs before
 * the filter's can see the row, while the filter still lacks its key.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"

#include "key/expr_calls.h"
#include "metadata/earlier_triggers.h"
#include "metadata/trigger_def.h"

/*
 * True if this pg_trigger row is for an enabled AFTER INSERT or UPDATE row
 * trigger, other than a filter's, whose WHEN clause may run a query.
 */
static bool
clause_may_run_query(HeapTuple row, TupleDesc description)
{
	Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(row);
	Trigger trigger = {.tgtype = form->tgtype,
					   .tgnattr = (int16) form->tgattr.dim1};
	bool isnull;
	Datum clause =
		heap_getattr(row, Anum_pg_trigger_tgqual, description, &isnull);

	if (isnull || form->tgenabled == TRIGGER_DISABLED ||
		!TRIGGER_FOR_ROW(form->tgtype) || !TRIGGER_FOR_AFTER(form->tgtype) ||
		!(TRIGGER_FOR_INSERT(form->tgtype) || TRIGGER_FOR_UPDATE(form->tgtype)))
		return false;
	trigger.tgqual = TextDatumGetCString(clause);
	return !trigger_def_is_intact(&trigger) &&
		   expr_may_run_query(stringToNode(trigger.tgqual));
}

/*
 * True if the table or partition has a WHEN clause that runs before the
 * filter's and may run a query.  The answer holds until the table, or a
 * function, is invalidated.  Allocates in the current memory context.
 */
bool
earlier_triggers_may_run_query(const Registration *registration, Oid table)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	bool found = false;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1,
							  &key);
	while (!found && HeapTupleIsValid(row = systable_getnext(scan)))
		found = strcmp(NameStr(((Form_pg_trigger) GETSTRUCT(row))->tgname),
					   registration->trigger_name) < 0 &&
				clause_may_run_query(row, RelationGetDescr(catalog));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}
