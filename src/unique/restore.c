/*
 * restore.c
 *		Keeping clear of the other jobs of a parallel restore.
 *
 * When ALTER INDEX ... ATTACH PARTITION completes the index of a table that is
 * itself a partition, it goes on up the tree, and takes AccessExclusiveLock on
 * each index and then on its table.  That is the reverse of every other
 * command's order, and pg_restore does not allow for it.  So none of our jobs
 * may hold one of those relations while it waits for another.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "base/catalog.h"
#include "base/compat.h"
#include "key/index_def.h"
#include "metadata/trigger_def.h"
#include "unique/restore.h"

typedef struct WantedLock
{
	Oid relation;
	LOCKMODE mode;
} WantedLock;

/*
 * True for a script from pg_dump, by the settings that it makes.  The first two
 * are not enough: migra turns check_function_bodies off, and any role may have
 * an empty search path.
 */
bool
is_restoring_dump(void)
{
	return !check_function_bodies && namespace_search_path[0] == '\0' &&
		   client_min_messages == WARNING;
}

static List *
want_lock(List *locks, Oid relation, LOCKMODE mode)
{
	WantedLock *lock = palloc(sizeof(WantedLock));

	*lock = (WantedLock){relation, mode};
	return lappend(locks, lock);
}

/* Takes all the locks and returns NULL, or takes none and returns a busy one.
 */
static const WantedLock *
try_locks(List *locks)
{
	for (int taken = 0; taken < list_length(locks); taken++)
	{
		const WantedLock *busy = list_nth(locks, taken);

		if (ConditionalLockRelationOid(busy->relation, busy->mode))
			continue;
		while (--taken >= 0)
		{
			const WantedLock *lock = list_nth(locks, taken);

			UnlockRelationOid(lock->relation, lock->mode);
		}
		return busy;
	}
	return NULL;
}

/*
 * In a restore, locks a tree's partitioned tables, and perhaps its leaves,
 * against writers, and its root's indexes against being completed.  Holds none
 * of them while it waits.  Does nothing if the transaction has locked any of
 * the tables before.
 */
void
restore_lock_tree(Oid root, bool with_leaves)
{
	List *locks = NIL;
	const WantedLock *awaited;
	ListCell *cell;

	if (!is_restoring_dump() ||
		get_rel_relkind(root) != RELKIND_PARTITIONED_TABLE)
		return;
	foreach (cell, find_all_inheritors(root, NoLock, NULL))
	{
		Oid table = lfirst_oid(cell);

		/*
		 * With a lock already held, a waiting request jumps the queue but a
		 * conditional one fails, so the loop below might never end.
		 */
		if (relation_is_locked(table, AccessShareLock))
			return;
		if (with_leaves || get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
			locks = want_lock(locks, table, ShareRowExclusiveLock);
	}
	foreach (cell, table_index_oids(root))
		locks = want_lock(locks, lfirst_oid(cell), AccessShareLock);

	for (awaited = try_locks(locks); awaited != NULL;)
	{
		const WantedLock *held = awaited;

		CHECK_FOR_INTERRUPTS();
		LockRelationOid(held->relation, held->mode);
		awaited = try_locks(locks);
		UnlockRelationOid(held->relation, held->mode);
	}
}

/*
 * Call before any command.  One that makes a trigger of ours, a filter's too,
 * is going to lock the tree from the top.
 */
void
restore_command_start(const Node *statement)
{
	const CreateTrigStmt *create = (const CreateTrigStmt *) statement;
	Oid table;

	if (!IsA(statement, CreateTrigStmt) ||
		strcmp(strVal(linitial(create->funcname)), EXTENSION_NAME) != 0)
		return;

	/* The command has not checked privileges yet. */
	table = RangeVarGetRelid(create->relation, NoLock, true);
	if (role_owns(GetUserId(), table))
		restore_lock_tree(table, true);
}

/*
 * True if a writer may leave its row unchecked: a restore can make the trigger
 * before it has loaded and indexed the partitions.  All rows are checked when
 * the index becomes valid, after restore_wait_for_loads().
 *
 * A COPY to a partition has locked the root by now, so it must not wait for a
 * relation lock on the index.  It takes an object lock in its place.
 */
bool
restore_defers_check(Oid root, Oid index)
{
	if (!is_restoring_dump() || get_index_isvalid(index))
		return false;
	LockRelationOid(root, AccessShareLock);
	LockDatabaseObject(RelationRelationId, index, 0, RowExclusiveLock);
	return !get_index_isvalid(index);
}

/* Waits for the writers whose check was deferred, and keeps more out. */
void
restore_wait_for_loads(Oid index)
{
	LockDatabaseObject(RelationRelationId, index, 0, ShareLock);
}
