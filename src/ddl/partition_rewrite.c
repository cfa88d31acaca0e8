/*
 * partition_rewrite.c
 *		Invalidating a filter when DDL below its table can make new keys.
 *
 * A rewritten partition gets a new identifier, which the bits do not hold.  But
 * a commit is visible before its cache invalidations arrive, and only a lock on
 * the partition makes a reader wait for those.  A reader does not lock one that
 * the filter rules out, so it could go by the old identifier and miss a row.
 *
 * Most rewrites keep every key, and those that change a column's type or add
 * one must lock the filter's own table.  The rest invalidate the filter here.
 * As for a change of the trigger, the command already holds its lock, which
 * keeps a worker from building again until the transaction has ended.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_am_d.h"
#include "catalog/pg_attribute.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "base/catalog.h"
#include "base/compat.h"
#include "ddl/object_hook.h"
#include "ddl/partition_rewrite.h"
#include "metadata/trigger_def.h"

/*
 * Invalidates the filters of the tables above this one, if it is a partition.
 */
static void
invalidate_filters_above(Oid table)
{
	ListCell *cell;

	foreach (cell, trigger_def_rows(table))
	{
		Form_pg_trigger row = catalog_form(lfirst(cell));

		if (OidIsValid(row->tgparentid) && trigger_def_may_be_filters(row))
			object_hook_invalidate(trigger_def_root(row->oid, NULL));
	}
}

/*
 * Call when a column has got a default or a generation expression.  That is how
 * ALTER TABLE ... SET EXPRESSION shows, for each partition that it rewrites.  A
 * new partition gets its expressions before it gets any trigger.
 *
 * If the index reads the column, the command goes on to fail, being unable to
 * drop a partition's index.  PostgreSQL does not promise that, so we do not
 * rely on it.
 */
void
partition_rewrite_note_default(Oid table, int column)
{
	HeapTuple row = SearchSysCacheCopy2(ATTNUM, ObjectIdGetDatum(table),
										Int16GetDatum(column));

	if (HeapTupleIsValid(row) &&
		((Form_pg_attribute) catalog_form(row))->attgenerated ==
			ATTRIBUTE_GENERATED_STORED)
		invalidate_filters_above(table);
}

/*
 * Call when a relation's row in pg_class has been altered.  A partition that
 * has left the heap access method takes rows whose keys the trigger cannot
 * read.
 */
void
partition_rewrite_note_relation(Oid relation)
{
	ListCell *cell;

	foreach (cell, catalog_rows(RelationRelationId, ClassOidIndexId,
								Anum_pg_class_oid, relation, SnapshotSelf))
	{
		Form_pg_class row = catalog_form(lfirst(cell));

		if (row->relispartition && row->relkind == RELKIND_RELATION &&
			row->relam != HEAP_TABLE_AM_OID)
			invalidate_filters_above(relation);
	}
}

/*
 * Call after a utility statement.  SPLIT PARTITION and MERGE PARTITIONS move
 * rows and compute their generated columns anew, under a lock on the parent
 * alone, which may itself be a partition.
 */
void
partition_rewrite_note_statement(const Node *statement)
{
	const AlterTableStmt *alter = (const AlterTableStmt *) statement;

	/* Neither can be combined with another subcommand. */
	if (IsA(statement, AlterTableStmt) && alter->cmds != NIL &&
		moves_rows_between_partitions(
			linitial_node(AlterTableCmd, alter->cmds)))
		invalidate_filters_above(
			RangeVarGetRelid(alter->relation, NoLock, true));
}
