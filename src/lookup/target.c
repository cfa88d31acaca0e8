/*
 * target.c
 *		The index and filter that a statement reads, locked as for a SELECT.
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "base/backend_cache.h"
#include "base/run_as_owner.h"
#include "base/snapshot_notes.h"
#include "key/index_compile.h"
#include "lookup/target.h"
#include "metadata/default_filter.h"
#include "metadata/former_names.h"
#include "metadata/index_match.h"

/* Finds the default filter and locks its table, retrying if it changes. */
static void
resolve_default(Target *target, List **dependencies)
{
	Registration *registration = NULL;
	Oid locked = InvalidOid;

	while (registration == NULL)
	{
		const Registration *found = default_require(dependencies);

		CHECK_FOR_INTERRUPTS();
		if (found->table == locked)
			registration =
				registration_find(index_match_table(locked), found->trigger);
		locked = found->table;
		lock_after_snapshot(locked, AccessShareLock);
	}

	target->named = resolve_relation(registration->table);
	target->resolved = (ResolvedTarget){registration->def, registration, NIL};
}

/* The CacheLoader that builds a Target. */
static void *
load_target(Oid relid, Oid use, List **relations)
{
	static uint64 last_serial;
	Target *target = palloc0(sizeof(Target));
	ResolvedTarget *resolved = &target->resolved;
	SavedUser saved_user;

	if (relid == DEFAULT_TARGET)
		resolve_default(target, relations);
	else
	{
		target->named = resolve_relation(relid);
		*resolved = resolve_target(&target->named, (TargetUse) use);
	}
	resolve_require_index(resolved);
	if (use == TARGET_TO_ASK && resolved->registration != NULL &&
		relid != target->named.table)
		former_names_check_table(resolved->registration,
								 relid == DEFAULT_TARGET, relations);
	if (relid == DEFAULT_TARGET)
		former_names_check_columns(resolved->registration);

	saved_user = run_as_owner_begin(resolved->def->table);
	index_def_compile(resolved->def);
	run_as_owner_end(saved_user);

	target->serial = ++last_serial;
	target->def = resolved->def;
	cached_filter_init(&target->cached, resolved->registration, resolved->def);
	target->query = planned_query_create(resolved->def);
	target->snapshot_check.context = CurrentMemoryContext;

	*relations =
		list_concat(*relations, target->cached.eligibility->tree->relations);
	return target;
}

/*
 * Takes the locks that keep the Target valid until the transaction ends.  A
 * partitioned index has no storage, and goes only with a lock on its table.
 */
static void
lock_target(const Target *target)
{
	lock_after_snapshot(target->def->table, AccessShareLock);
	if (!target_is_partitioned(target))
		lock_after_snapshot(target->def->index, AccessShareLock);
	AcceptInvalidationMessages();
}

static void
check_privileges(const Target *target)
{
	const IndexDef *def = target->def;
	Oid role = GetUserId();

	if (schema_aclcheck(target->named.schema, role, ACL_USAGE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SCHEMA,
					   get_namespace_name(target->named.schema));
	if (pg_class_aclcheck(def->table, role, ACL_SELECT) == ACLCHECK_OK)
		return;
	for (int i = 0; i < def->column_count; i++)
	{
		if (pg_attribute_aclcheck(def->table, def->columns[i].number, role,
								  ACL_SELECT) != ACLCHECK_OK)
			aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE,
						   get_rel_name(def->table));
	}
}

/*
 * Checks privileges only if roles have changed since the last check.  That is
 * enough, because a Target is cached for one role, and a change to its table or
 * schema discards it.
 */
static void
check_privileges_once(Target *target)
{
	uint64 cache_counter = cache_role_invalidation_counter;

	if (target->role_counter != cache_counter)
		check_privileges(target);
	target->role_counter = cache_counter;
}

/*
 * Returns the Target for a table, an index or DEFAULT_TARGET, with
 * AccessShareLock on its table and its index, but on no partition.  Raises an
 * error unless the current user may read every column of the index.  The result
 * belongs to the backend's cache, which the caller holds.
 */
Target *
target_open(Oid relid, TargetUse use)
{
	Assert(IsTransactionState());
	Assert(cache_held_at_level > 0);
	AcceptInvalidationMessages();

	for (;;)
	{
		Target *target = cache_peek(load_target, relid, use);
		NamedRelation named;
		uint64 cache_counter;

		/* Without the hooks, no invalidation tells of a second mark. */
		if (target != NULL && relid == DEFAULT_TARGET && !registry_exists() &&
			!default_is(target->resolved.registration))
		{
			cache_discard_all();
			target = NULL;
		}
		if (target == NULL)
		{
			if (relid != DEFAULT_TARGET)
				relid = resolve_and_lock(relid, AccessShareLock, false).relid;
			target = cache_fetch(load_target, relid, use);
		}
		cache_counter = cache_invalidation_counter;
		lock_target(target);

		if (cached_filter_predates_promotion(&target->cached))
			cache_discard_all();

		if (cache_counter == cache_invalidation_counter)
		{
			target->cache_counter = cache_counter;
			check_privileges_once(target);
			return target;
		}
		CHECK_FOR_INTERRUPTS();
		named = target->named;
		if (relid != DEFAULT_TARGET && resolve_recreated_relation(&named))
			relid = named.relid;
	}
}

/* True if row-level security applies to the current user on the table. */
bool
target_has_row_security(const Target *target)
{
	return target->cached.has_row_security &&
		   check_enable_rls(target->def->table, InvalidOid, false) ==
			   RLS_ENABLED;
}

/* Raises an error if row-level security applies. "action" is a verb for it. */
void
target_refuse_row_security(const Target *target, const char *action)
{
	if (target_has_row_security(target))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg(
				"cannot %s the filter of table \"%s\" under row-level security",
				action, get_rel_name(target->def->table)),
			errdetail("A filter holds the keys of all rows."));
}

/*
 * True if the snapshot is too old to read the rows of the table or its
 * inheritance children, because of a migration.  The target must be open.
 */
bool
target_was_migrated_since(Target *target, Snapshot snapshot)
{
	/* Invalidations tell of changes only to the tables of a complete tree. */
	if (target->cache_counter == cache_invalidation_counter &&
		target->cached.eligibility->tree->incomplete_reason == NULL &&
		snapshot_is_known_good(&target->snapshot_check, snapshot))
		return false;
	return snapshot_misses_migration(&target->snapshot_check, target->def,
									 snapshot);
}

/*
 * Returns a scope of all the table's rows, in the current memory context. Locks
 * its partitions, as a SELECT of the whole table does.
 */
VerdictScope
target_whole_scope(Target *target)
{
	VerdictScope scope = {.cached = &target->cached};

	if (target_is_partitioned(target))
	{
		scope.partitions = palloc(sizeof(PartitionList));
		*scope.partitions = (PartitionList){.context = CurrentMemoryContext};
		partition_list_fill(scope.partitions, target->def, NULL);
	}
	return scope;
}

/* The default filter's table, or InvalidOid.  Takes no lock on it. */
Oid
target_default_table(void)
{
	const Target *target =
		cache_peek(load_target, DEFAULT_TARGET, TARGET_TO_ASK);
	const Registration *registration =
		target != NULL ? target->resolved.registration : default_find();

	return registration != NULL ? registration->table : InvalidOid;
}
