/*
 * snapshot_check.c
 *		Whether a snapshot is older than a migration of the table it is to read.
 *
 * Rewriting a table, or swapping tables or columns, is not MVCC-safe: an older
 * snapshot may see none of the rows.  A query is protected by locking its
 * tables before it takes its snapshot, and so is a lookup whose table the
 * planner knows (see plan_locks.c).  This file serves the locks that come
 * later: those on partitions, and on a target that is computed at run time.
 *
 * The catalogs are read under the snapshot in question and compared with the
 * present.  Only facts that take ACCESS EXCLUSIVE to change are compared, so a
 * table that was locked before the snapshot never counts as migrated.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "base/catalog.h"
#include "base/compat.h"
#include "filter/snapshot_check.h"

/* True if the table was created, dropped, rewritten or renamed. */
static bool
table_changed(Oid table, Snapshot snapshot)
{
	List *old_rows = catalog_rows(RelationRelationId, ClassOidIndexId,
								  Anum_pg_class_oid, table, snapshot);
	FormData_pg_class new = relation_row(table);
	Form_pg_class old;

	if (old_rows == NIL || !OidIsValid(new.oid))
		return true;
	old = catalog_form(linitial(old_rows));
	return old->relfilenode != new.relfilenode ||
		   old->relnamespace != new.relnamespace ||
		   strcmp(NameStr(old->relname), NameStr(new.relname)) != 0;
}

/* True if a column that the index reads was added or renamed. */
static bool
columns_changed(const IndexDef *def, Snapshot snapshot)
{
	int unchanged = 0;
	ListCell *cell;

	foreach (cell,
			 catalog_rows(AttributeRelationId, AttributeRelidNumIndexId,
						  Anum_pg_attribute_attrelid, def->table, snapshot))
	{
		Form_pg_attribute old = catalog_form(lfirst(cell));

		for (int i = 0; i < def->column_count; i++)
			unchanged +=
				old->attnum == def->columns[i].number &&
				strcmp(NameStr(old->attname), def->columns[i].name) == 0;
	}
	return unchanged != def->column_count;
}

/*
 * True if the table has changed, or has lost a child.  A child that was
 * attached since is of no concern, unless it replaces one that is gone.
 * Inheritance children are compared too; partitions only when a lookup reads
 * them.
 */
static bool
tree_changed(Oid table, Snapshot snapshot)
{
	bool partitioned = get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE;
	List *children;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	if (table_changed(table, snapshot))
		return true;

	children =
		find_inheritance_children_extended(table, false, NoLock, NULL, NULL);
	foreach (cell, catalog_children(table, snapshot))
	{
		Form_pg_inherits old = catalog_form(lfirst(cell));

		if (list_member_oid(children, old->inhrelid)
				? !partitioned && tree_changed(old->inhrelid, snapshot)
				: !old->inhdetachpending)
			return true;
	}
	return false;
}

/* A hot standby's snapshot keeps all its running transactions in subxip. */
static const TransactionId *
running_xids(Snapshot snapshot, int *count)
{
	*count = snapshot->takenDuringRecovery ? snapshot->subxcnt
										   : (int) snapshot->xcnt;
	return snapshot->takenDuringRecovery ? snapshot->subxip : snapshot->xip;
}

/* Remembers a snapshot that is new enough. */
void
snapshot_remember(SnapshotCheck *check, Snapshot snapshot)
{
	MemoryContext caller = MemoryContextSwitchTo(check->context);
	int count;
	const TransactionId *running = running_xids(snapshot, &count);

	check->xmax = InvalidTransactionId;
	list_free(check->running);
	check->running = NIL;
	for (int i = 0; i < count; i++)
		check->running = lappend_oid(check->running, running[i]);
	check->xmax = snapshot->xmax;
	MemoryContextSwitchTo(caller);
}

/* Remembers the present: what was read from the catalogs is no newer. */
void
snapshot_remember_present(SnapshotCheck *check)
{
	InvalidateCatalogSnapshot();
	snapshot_remember(check, GetCatalogSnapshot(RelationRelationId));
}

/*
 * True if the snapshot sees every transaction that the remembered one saw.  The
 * caller makes sure that none of the tables has been invalidated since.
 */
bool
snapshot_is_known_good(const SnapshotCheck *check, Snapshot snapshot)
{
	int count;
	const TransactionId *running = running_xids(snapshot, &count);

	if (!TransactionIdIsValid(check->xmax) ||
		TransactionIdPrecedes(snapshot->xmax, check->xmax))
		return false;
	for (int i = 0; i < count; i++)
	{
		if (TransactionIdPrecedes(running[i], check->xmax) &&
			!list_member_oid(check->running, running[i]))
			return false;
	}
	return true;
}

/*
 * Returns the snapshot to read the catalogs with.  It sees all of our own
 * changes, and what they are compared with is no older than it.
 */
static SnapshotData
begin_comparison(Snapshot snapshot)
{
	SnapshotData with_own_changes = *snapshot;

	Assert(IsMVCCSnapshot(snapshot));

	AcceptInvalidationMessages();
	InvalidateCatalogSnapshot();
	with_own_changes.curcid = GetCurrentCommandId(false);
	return with_own_changes;
}

/*
 * True if another transaction has, since the snapshot was taken, migrated the
 * index's table or an inheritance child of it.  They are locked.  Allocates in
 * the current memory context.
 */
bool
snapshot_misses_migration(SnapshotCheck *check, const IndexDef *def,
						  Snapshot snapshot)
{
	SnapshotData past = begin_comparison(snapshot);

	Assert(relation_is_locked(def->table, AccessShareLock));

	if (columns_changed(def, &past) || tree_changed(def->table, &past))
		return true;
	snapshot_remember(check, snapshot);
	return false;
}

/*
 * The same for a locked partition.  One that was attached since the snapshot
 * counts as migrated only beside a default partition, which may have had its
 * rows.
 */
bool
snapshot_misses_partition_migration(SnapshotCheck *check, Oid partition,
									Snapshot snapshot)
{
	SnapshotData past = begin_comparison(snapshot);

	Assert(relation_is_locked(partition, AccessShareLock));

	if (catalog_rows(InheritsRelationId, InheritsRelidSeqnoIndexId,
					 Anum_pg_inherits_inhrelid, partition, &past) == NIL)
		return OidIsValid(
			get_default_partition_oid(get_partition_parent(partition, true)));
	if (tree_changed(partition, &past))
		return true;
	snapshot_remember(check, snapshot);
	return false;
}
