/*
 * target.c
 *		The index and filter that a statement reads, locked as for a SELECT.
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "base/backend_cache.h"
#include "metadata/default_filter.h"
#include "shmem/filter_access.h"
#include "base/run_as_owner.h"
#include "metadata/index_match.h"
#include "lookup/target.h"

static void
choose_default(Target *target)
{
	Registration *registration;

	do
	{
		CHECK_FOR_INTERRUPTS();
		registration = default_find(false);
		if (registration == NULL)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("this database has no default filter"),
				errhint(
					"Call username_bloom.attach() on the table that holds the names, or pass its index as the first argument."));

		LockRelationOid(registration->table, AccessShareLock);
		registration = registration_find(
			succession_resolve(registration->table), registration->trigger);
	} while (registration == NULL || !registration->claims_default);

	target->named = choice_name(registration->table);
	target->choice = (Choice){registration->shape, registration, NIL};
}

static bool
may_differ(const Target *target)
{
	ListCell *cell;

	foreach (cell, target->inspection->coverage->leaves)
	{
		if (TransactionIdIsValid(((Leaf *) lfirst(cell))->built_by))
			return true;
	}
	return check_enable_rls(target->shape->table, InvalidOid, true) != RLS_NONE;
}

static void *
load_target(Oid relid, Oid unused, List **relations)
{
	static uint64 last_serial;
	Target *target = palloc0(sizeof(Target));
	Choice *choice = &target->choice;
	OwnRights own_rights;

	if (relid == DEFAULT_TARGET)
		choose_default(target);
	else
	{
		target->named = choice_name(relid);
		*choice = choice_of(&target->named);
	}
	choice_require_index(choice);
	own_rights = owner_begin(choice->shape->table);
	shape_compile(choice->shape);
	owner_end(own_rights);

	target->serial = ++last_serial;
	target->shape = choice->shape;
	target->inspection =
		inspect(choice->registration, choice->shape, AccessShareLock, true);
	target->query = query_create(choice->shape);
	target->may_differ = may_differ(target);
	target->has_filter = choice->registration != NULL && registry_exists();
	if (target->has_filter)
		target->filter.id = filter_id_of(choice->registration);

	*relations = target->inspection->coverage->relations;
	return target;
}

/*
 * The locks keep what we know of the table true until the transaction ends.
 * A standby hears only of exclusive locks, and REINDEX takes one on the index
 * alone, so there the partitions' indexes are locked as well.
 */
static void
lock_target(const Target *target)
{
	const Coverage *coverage = target->inspection->coverage;
	ListCell *cell;

	LockRelationOid(target->shape->table, AccessShareLock);
	LockRelationOid(target->shape->index, AccessShareLock);
	if (coverage->partitioned)
	{
		foreach (cell, target->inspection->source.from_replay
						   ? coverage->relations
						   : coverage->tables)
			LockRelationOid(lfirst_oid(cell), AccessShareLock);
	}
	AcceptInvalidationMessages();
}

static void
check_privileges(const Target *target)
{
	const IndexShape *shape = target->shape;
	Oid role = GetUserId();

	if (schema_aclcheck(target->named.schema, role, ACL_USAGE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SCHEMA,
					   get_namespace_name(target->named.schema));
	if (pg_class_aclcheck(shape->table, role, ACL_SELECT) == ACLCHECK_OK)
		return;
	for (int i = 0; i < shape->column_count; i++)
	{
		if (pg_attribute_aclcheck(shape->table, shape->columns[i].number, role,
								  ACL_SELECT) != ACLCHECK_OK)
			aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE,
						   get_rel_name(shape->table));
	}
}

/* A target is one role's, and a change to its table or schema discards it. */
static void
check_privileges_once(Target *target)
{
	uint64 stamp = cache_role_stamp;

	if (target->role_stamp != stamp)
		check_privileges(target);
	target->role_stamp = stamp;
}

Target *
target_open(Oid relid)
{
	for (;;)
	{
		Target *target = cache_peek(load_target, relid, InvalidOid);
		NamedRelation named;
		uint64 stamp;

		if (target == NULL)
		{
			if (relid != DEFAULT_TARGET)
				relid = choice_lock(relid, AccessShareLock, false).relid;
			target = cache_fetch(load_target, relid, InvalidOid);
		}
		stamp = cache_stamp;
		lock_target(target);

		/* Promotion invalidates nothing. */
		if (target->inspection->source.from_replay && !RecoveryInProgress())
			cache_discard_all();

		if (stamp == cache_stamp)
		{
			target->stamp = stamp;
			check_privileges_once(target);
			return target;
		}
		CHECK_FOR_INTERRUPTS();
		named = target->named;
		if (relid != DEFAULT_TARGET && choice_follow_name(&named))
			relid = named.relid;
	}
}

/* Also refreshes the copy of the filter, and asks for a build if one is due. */
bool
target_filter_is_ready(Target *target)
{
	if (!target->has_filter)
		return false;
	filter_refresh(&target->filter);
	if (target->inspection->obstacle != NULL)
		return false;
	if (likely(filter_covers(&target->filter, target->inspection->source)))
		return true;
	filter_ask_for_build(&target->filter);
	return false;
}

bool
target_has_row_security(const Target *target)
{
	return check_enable_rls(target->shape->table, InvalidOid, false) ==
		   RLS_ENABLED;
}

void
target_refuse_row_security(const Target *target, const char *action)
{
	if (target_has_row_security(target))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg(
				"cannot %s the filter of table \"%s\" under row-level security",
				action, get_rel_name(target->shape->table)),
			errdetail("A filter holds the keys of all rows."));
}

/* The planner's test: may this transaction see rows that the index lacks? */
bool
target_index_is_too_new(const Target *target)
{
	ListCell *cell;

	foreach (cell, target->inspection->coverage->leaves)
	{
		TransactionId built_by = ((Leaf *) lfirst(cell))->built_by;

		if (TransactionIdIsValid(built_by) &&
			!TransactionIdPrecedes(built_by, TransactionXmin))
			return true;
	}
	return false;
}

static inline bool
is_hidden(TransactionId transaction, Snapshot snapshot)
{
	return XidInMVCCSnapshot(transaction, snapshot) &&
		   !TransactionIdIsCurrentTransactionId(transaction);
}

/* If so, the snapshot may see none of the table's rows. */
bool
target_was_rewritten_since(const Target *target, Snapshot snapshot)
{
	ListCell *cell;

	foreach (cell, target->inspection->coverage->leaves)
	{
		const Leaf *leaf = lfirst(cell);

		if (is_hidden(leaf->index_changed_by, snapshot) &&
			is_hidden(leaf->table_changed_by, snapshot))
			return true;
	}
	return false;
}
