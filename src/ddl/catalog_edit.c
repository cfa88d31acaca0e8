/*
 * catalog_edit.c
 *		Following a superuser's direct changes to pg_trigger and pg_class.
 *
 * Loaders turn triggers off and on with UPDATE, by pg_trigger.tgenabled or by
 * pg_class.relhastriggers.  That calls no object access hook, and a change to
 * pg_trigger does not even invalidate the relcache.  So we do both here, as
 * ALTER TABLE would.
 *
 * Unlike ALTER TABLE we take no lock, since the edit must not start to wait.  A
 * writer can therefore go on with the trigger as it was, which
 * write/row_counts.c notices.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/catalog.h"
#include "base/compat.h"
#include "ddl/catalog_edit.h"
#include "ddl/object_hook.h"
#include "metadata/unique_def.h"

/* True if this transaction made, replaced or deleted this version of a row. */
static bool
is_changed(HeapTuple row)
{
	return TransactionIdIsCurrentTransactionId(
			   HeapTupleHeaderGetRawXmin(row->t_data)) ||
		   (!(row->t_data->t_infomask &
			  (HEAP_XMAX_INVALID | HEAP_XMAX_LOCK_ONLY)) &&
			TransactionIdIsCurrentTransactionId(
				HeapTupleHeaderGetUpdateXid(row->t_data)));
}

/* Nothing could tell when to check the rows that are written meanwhile. */
static void
refuse_for_unique_keys(Oid table, Oid trigger)
{
	ListCell *cell;

	foreach (cell, unique_def_list(table))
	{
		const UniqueDef *unique = lfirst(cell);

		if (!OidIsValid(trigger) || trigger == unique->trigger)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"cannot switch the trigger of unique constraint \"%s\" by editing the catalog",
					get_rel_name(unique->index)),
				errhint(
					"Use ALTER TABLE ... DISABLE TRIGGER and ENABLE TRIGGER."));
	}
}

/* True if the statement that is ending has made this version of a row. */
static bool
is_new(HeapTuple row)
{
	return TransactionIdIsCurrentTransactionId(
			   HeapTupleHeaderGetRawXmin(row->t_data)) &&
		   HeapTupleHeaderGetCmin(row->t_data) == GetCurrentCommandId(false);
}

static void
guard_unique_keys(Oid catalog, HeapTuple row)
{
	Form_pg_trigger trigger = catalog_form(row);
	Form_pg_class table = catalog_form(row);
	Form_pg_trigger before; /* the catalog snapshot does not see this command */

	if (catalog == RelationRelationId && !table->relhastriggers)
		refuse_for_unique_keys(table->oid, InvalidOid);
	if (catalog == TriggerRelationId &&
		(before = trigger_def_row(trigger->oid, NULL)) != NULL &&
		before->tgenabled != trigger->tgenabled)
		refuse_for_unique_keys(trigger->tgrelid, trigger->oid);
}

static void
follow_trigger(Form_pg_trigger trigger)
{
	if (!trigger_def_may_be_filters(trigger))
		return;
	object_hook_invalidate(trigger_def_root(
		OidIsValid(trigger->tgparentid) ? trigger->tgparentid : trigger->oid,
		NULL));
	invalidate_relation(trigger->tgrelid);
}

static void
follow_table(Form_pg_class table)
{
	ListCell *cell;

	foreach (cell,
			 table->relhastriggers ? NIL : trigger_def_list_roots(table->oid))
		object_hook_invalidate(lfirst_oid(cell));
}

/* Call after a statement has written to a relation, which it still has open. */
void
catalog_edit_follow(Relation written)
{
	Oid catalog = RelationGetRelid(written);
	TableScanDesc scan;
	HeapTuple row;

	if (likely(catalog != TriggerRelationId && catalog != RelationRelationId) ||
		IsBinaryUpgrade || !OidIsValid(extension_oid()))
		return;

	/* The old version of a row says whether the trigger was off until now. */
	scan = table_beginscan(written, SnapshotAny, 0, NULL, SO_NONE);
	while (HeapTupleIsValid(row = heap_getnext(scan, ForwardScanDirection)))
	{
		if (!is_changed(row))
			continue;
		if (is_new(row))
			guard_unique_keys(catalog, row);
		if (catalog == TriggerRelationId)
			follow_trigger((Form_pg_trigger) GETSTRUCT(row));
		else
			follow_table((Form_pg_class) GETSTRUCT(row));
	}
	table_endscan(scan);
}
