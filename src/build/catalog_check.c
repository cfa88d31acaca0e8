/*
 * catalog_check.c
 *		A worker's check of a filter's tables, which gives way to DDL.
 *
 * Each table is checked under RowExclusiveLock (AccessShareLock on a standby).
 * That lock conflicts with any uncommitted change to the table's trigger, even
 * a prepared one.  Trigger DDL after we release it raises the invalidation
 * counter, which cancels this build.  So we never need two such locks at once.
 *
 * While a filter only gains partitions, we check only those that have changed.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "build/catalog_check.h"
#include "build/policy.h"
#include "build/worker_xact.h"
#include "metadata/index_match.h"
#include "shmem/worker_queue.h"

/* The tables of the changed relations, which may be gone, but for the root */
static List *
changed_tables(const ChangedRelations *changed, Oid root)
{
	List *tables = NIL;

	for (int i = 0; i < changed->count; i++)
	{
		Oid table = IndexGetRelation(changed->relations[i], true);

		tables = list_append_unique_oid(
			tables, OidIsValid(table) ? table : changed->relations[i]);
	}
	return list_delete_oid(tables, root);
}

/*
 * True if no build can be due, going by the changed tables alone.  That is not
 * so once a partition has been dropped, rewritten or vacuumed.  A standby needs
 * the files of all partitions to add one.
 */
static bool
only_gains_partitions(const Eligibility *eligibility, List *tables)
{
	const Registration *registration = eligibility->registration;
	FilterInfo info = registry_describe(filter_id_of(registration));
	ListCell *cell;

	if (eligibility->unusable_reason != NULL ||
		!eligibility->tree->partitioned || eligibility->source.from_replay ||
		!filter_covers(&info.filter, &eligibility->source) ||
		policy_build_cause(&info, registration->options) != BUILD_NOT_DUE)
		return false;

	foreach (cell, tables)
	{
		HeldPartition now = {INVALID_PARTITION_ID, lfirst_oid(cell), 0};
		ListCell *leaf;

		foreach (leaf, eligibility->tree->leaves)
		{
			if (((LeafIndex *) lfirst(leaf))->table == now.table)
				now = leaf_index_as_held(lfirst(leaf));
		}
		if (partition_set_is_outdated(filter_bits_id(&info.filter), now))
			return false;
	}
	return true;
}

/* Checks the filter's table, and releases the caller's lock on it. */
static Eligibility *
check_root(const Registration *listed, LOCKMODE mode)
{
	Registration *registration =
		registration_find(index_match_table(listed->table), listed->trigger);
	Eligibility *eligibility =
		registration != NULL
			? eligibility_check_root(registration, registration->def)
			: NULL;

	UnlockRelationOid(listed->table, mode);
	return eligibility;
}

/*
 * Checks the changed partitions, or all of them if those leave any doubt; then
 * it sets changed->all.  Returns false if one is locked.
 */
static bool
check_partitions(Eligibility *eligibility, ChangedRelations *changed,
				 LOCKMODE mode)
{
	List *checked = NIL;

	if (!changed->all && eligibility->unusable_reason == NULL &&
		eligibility->tree->partitioned)
	{
		checked = changed_tables(changed, eligibility->def->table);
		if (!eligibility_check_partitions(eligibility, checked, mode, false))
			return false;
	}
	if (!changed->all && only_gains_partitions(eligibility, checked))
		return true;

	changed->all = true;
	return eligibility_check_partitions(
		eligibility,
		list_difference_oid(eligibility_list_partitions(eligibility), checked),
		mode, false);
}

/*
 * The relations whose change may alter the filter's state.  Any of the table's
 * indexes may become the filter's, and a partitioned index becomes valid with
 * no invalidation of its table.
 */
static List *
relations_to_watch(const Eligibility *eligibility)
{
	Oid table = eligibility->registration->table;
	List *relations = lappend_oid(table_index_oids(table), table);

	return eligibility->tree != NULL
			   ? list_concat(relations, eligibility->tree->relations)
			   : relations;
}

/*
 * One attempt of catalog_check_filter().  Sets *unwatched to the relations that
 * it read whose changes were not being watched.
 */
static Eligibility *
check_and_watch(const Registration *listed, ChangedRelations *changed,
				List **unwatched)
{
	LOCKMODE mode = RecoveryInProgress() ? AccessShareLock : RowExclusiveLock;
	Eligibility *eligibility = NULL;
	const char *schema;
	const char *index = listed->index_name;

	worker_xact_begin();
	if (worker_xact_try_lock(listed->table, mode))
		eligibility = check_root(listed, mode);
	if (eligibility != NULL && !check_partitions(eligibility, changed, mode))
		eligibility = NULL;
	*unwatched =
		eligibility != NULL
			? registry_watch(filter_id_of(listed),
							 relations_to_watch(eligibility), changed->all)
			: NIL;
	if (eligibility != NULL && eligibility->def != NULL)
		index = eligibility->def->name;
	schema = get_namespace_name(get_rel_namespace(listed->table));
	if (schema != NULL)
		registry_set_names(filter_id_of(listed), schema, index);
	worker_xact_commit();

	if (eligibility != NULL && eligibility->def != NULL &&
		eligibility->tree->partitioned)
		elog(DEBUG1, "username_bloom has checked %d partitions of index \"%s\"",
			 list_length(eligibility->tree->tables) - 1, index);

	/* If promotion came in between, the locks were too weak. */
	return eligibility != NULL &&
				   eligibility->source.from_replay == (mode == AccessShareLock)
			   ? eligibility
			   : NULL;
}

/*
 * Checks the filter's eligibility, and sees to it that any later change makes
 * the filter due.  Returns NULL if a lock is not available, or the trigger is
 * gone.  The result has all the partitions if changed->all is set afterwards,
 * and otherwise only changed ones.  For the worker, outside any transaction.
 */
Eligibility *
catalog_check_filter(const Registration *listed, ChangedRelations *changed)
{
	List *unwatched;
	Eligibility *eligibility = check_and_watch(listed, changed, &unwatched);
	ListCell *cell;

	/* A relation may have changed just before it came to be watched. */
	if (unwatched != NIL)
		eligibility = check_and_watch(listed, changed, &unwatched);
	foreach (cell, unwatched)
		registry_note_relation(filter_id_of(listed), lfirst_oid(cell));
	if (unwatched != NIL)
		worker_queue_request(MyDatabaseId);
	return eligibility;
}
