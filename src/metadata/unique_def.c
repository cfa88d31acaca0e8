/*
 * unique_def.c
 *		A unique key's entry in the catalog, which is a constraint trigger.
 *
 * Its WHEN clause names the index by a regclass constant.  So PostgreSQL keeps
 * the two together: it follows a rename, restores the index first, and knows
 * that the trigger depends on it.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "commands/trigger.h"
#include "parser/parser.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "base/catalog.h"
#include "metadata/unique_def.h"

/* The check runs in the WHEN clause, right after the row has been indexed. */
#define TRIGGER_TEMPLATE \
	"CREATE CONSTRAINT TRIGGER a_trigger AFTER INSERT OR UPDATE ON a_table " \
	"FOR EACH ROW WHEN (username_bloom.check_unique(" \
	"'%u'::pg_catalog.regclass, NEW.tableoid, NEW.ctid)) " \
	"EXECUTE FUNCTION username_bloom.unique_key()"

/* This holds even while the extension's schema has another name. */
static bool
is_check_function(Oid function)
{
	const char *name = get_func_name(function);
	Oid extension;

	return name != NULL && strcmp(name, "check_unique") == 0 &&
		   OidIsValid(extension = extension_oid()) &&
		   getExtensionOfObject(ProcedureRelationId, function) == extension;
}

/* The index that a trigger keeps unique, or InvalidOid for any other trigger */
Oid
unique_def_index(const Trigger *trigger)
{
	const FuncExpr *call;
	const Const *index;

	if (trigger->tgqual == NULL || !trigger_def_fires_after_every_row(trigger))
		return InvalidOid;
	call = stringToNode(trigger->tgqual);
	if (!IsA(call, FuncExpr) || list_length(call->args) != 3 ||
		!is_check_function(call->funcid))
		return InvalidOid;
	index = linitial(call->args);
	return IsA(index, Const) && !index->constisnull &&
				   trigger_def_passes_new_row(list_copy_tail(call->args, 1))
			   ? DatumGetObjectId(index->constvalue)
			   : InvalidOid;
}

/*
 * True if a table is below the root.  Unlike get_partition_ancestors(), this
 * goes on past a pending DETACH: the partition's trigger still fires then.
 */
static bool
is_below(Oid table, Oid root)
{
	List *links = catalog_rows(InheritsRelationId, InheritsRelidSeqnoIndexId,
							   Anum_pg_inherits_inhrelid, table, NULL);
	Oid parent;

	if (links == NIL)
		return false;
	parent = ((Form_pg_inherits) catalog_form(linitial(links)))->inhparent;
	return parent == root || is_below(parent, root);
}

/*
 * True if the index is partitioned, and the table is its own or, with
 * "as_partition", one below that.  Anyone can name somebody else's index, in a
 * trigger or in a call.
 */
bool
unique_def_covers(Oid index, Oid table, bool as_partition)
{
	Oid root = IndexGetRelation(index, true);

	return get_rel_relkind(index) == RELKIND_PARTITIONED_INDEX &&
		   (as_partition ? is_below(table, root) : table == root);
}

/* A UniqueDef for each unique key that covers a table.  Needs no lock. */
List *
unique_def_list(Oid table)
{
	List *uniques = NIL;
	ListCell *cell;

	foreach (cell, trigger_def_rows(table))
	{
		Form_pg_trigger row = catalog_form(lfirst(cell));
		UniqueDef *unique;
		Oid index;

		if (!OidIsValid(row->tgconstraint) ||
			!OidIsValid(
				index = unique_def_index(trigger_def_from_row(lfirst(cell)))) ||
			!unique_def_covers(index, table, OidIsValid(row->tgparentid)))
			continue;
		unique = palloc(sizeof(UniqueDef));
		*unique =
			(UniqueDef){.trigger = row->oid,
						.table = table,
						.index = index,
						.is_copy = OidIsValid(row->tgparentid),
						.fires_always = row->tgenabled == TRIGGER_FIRES_ALWAYS,
						.is_disabled = row->tgenabled == TRIGGER_DISABLED};
		uniques = lappend(uniques, unique);
	}
	return uniques;
}

/* The one of unique_def_list() that is for this index, or NULL */
UniqueDef *
unique_def_find(Oid table, Oid index)
{
	ListCell *cell;

	foreach (cell, unique_def_list(table))
	{
		if (((UniqueDef *) lfirst(cell))->index == index)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Lists those of a table and its partitions in which a row could be written
 * without a check of this index's key.  Needs no lock.  A partition that is
 * being detached is left out, as commands on its parent leave it out.
 */
List *
unique_def_unchecked_tables(Oid table, Oid index)
{
	const UniqueDef *unique = unique_def_find(table, index);
	List *tables = unique != NULL && unique->fires_always &&
						   relation_row(table).relhastriggers
					   ? NIL
					   : list_make1_oid(table);
	ListCell *cell;

	if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE)
		return tables;
	foreach (cell, catalog_children(table, NULL))
	{
		Form_pg_inherits link = catalog_form(lfirst(cell));

		if (!link->inhdetachpending)
			tables = list_concat(
				tables, unique_def_unchecked_tables(link->inhrelid, index));
	}
	return tables;
}

/*
 * Creates the trigger, on the index's table and all its partitions.  The caller
 * holds ShareRowExclusiveLock on the table, and sees to the rows that exist.
 */
void
unique_def_create(Oid table, Oid index)
{
	char *text = psprintf(TRIGGER_TEMPLATE, index);
	RawStmt *parsed = linitial(raw_parser(text, RAW_PARSE_DEFAULT));
	CreateTrigStmt *statement = castNode(CreateTrigStmt, parsed->stmt);

	/* It is quicker if it runs before the filter's trigger, so by name. */
	statement->trigname = ChooseConstraintName(
		"unique", get_rel_name(index), "check", get_rel_namespace(table), NIL);
	CreateTriggerFiringOn(statement, text, table, InvalidOid, InvalidOid,
						  InvalidOid, InvalidOid, InvalidOid, NULL, false,
						  false, TRIGGER_FIRES_ALWAYS);
	CommandCounterIncrement();
}

/* Drops a trigger and its copies.  The caller holds AccessExclusiveLock. */
void
unique_def_drop(const UniqueDef *unique)
{
	ObjectAddress trigger;

	Assert(!unique->is_copy);
	ObjectAddressSet(trigger, TriggerRelationId, unique->trigger);
	performDeletion(&trigger, DROP_RESTRICT, 0);
	CommandCounterIncrement();
}

/*
 * Does what ENABLE ALWAYS TRIGGER does, on one table alone.  The caller holds
 * ShareRowExclusiveLock on it.
 */
void
unique_def_enable(const UniqueDef *unique)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	HeapTuple row = get_catalog_object_by_oid(catalog, Anum_pg_trigger_oid,
											  unique->trigger);

	((Form_pg_trigger) catalog_form(row))->tgenabled = TRIGGER_FIRES_ALWAYS;
	CatalogTupleUpdate(catalog, &row->t_self, row);
	invalidate_relation(unique->table);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}
