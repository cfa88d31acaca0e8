/*
 * default_filter.c
 *		Choosing the default filter, which the one-argument functions use.
 *
 * attach() marks at most one filter as the default.  But restoring a table can
 * bring in a second marked filter, and anybody who owns a table can write such
 * a trigger by hand, so as to divert all lookups to a table, and to functions,
 * of their own.  A restore gives triggers new OIDs, so age cannot decide
 * between owners.  We rank by owner instead: the database's owner, then a role
 * with CREATE on the extension's schema, then others.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "base/run_as_owner.h"
#include "metadata/citus.h"
#include "metadata/default_filter.h"
#include "metadata/resolve_target.h"
#include "metadata/trigger_def.h"
#include "metadata/trigger_name.h"

typedef enum OwnerRank
{
	RANK_ANY_ROLE,
	RANK_CREATE_ON_SCHEMA,
	RANK_DATABASE_OWNER
} OwnerRank;

/*
 * Lists the filters that are marked as the default, oldest first.  Citus can
 * copy a table's trigger to its shards.  Those are left out, since each has
 * only some of the names.
 */
static List *
marked_registrations(void)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, registration_list(InvalidOid))
	{
		Registration *registration = lfirst(cell);

		if (registration->marked_default &&
			!citus_is_shard(registration->table))
			found = lappend(found, registration);
	}
	return found;
}

/* The schema that CREATE EXTENSION installed the extension in */
static Oid
install_schema(void)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	HeapTuple row = get_catalog_object_by_oid(catalog, Anum_pg_extension_oid,
											  extension_oid());

	table_close(catalog, AccessShareLock);
	if (!HeapTupleIsValid(row))
		elog(ERROR, "extension username_bloom was dropped concurrently");
	return ((Form_pg_extension) GETSTRUCT(row))->extnamespace;
}

/* Ranks a filter by the privileges of its table's owner; higher wins. */
static OwnerRank
owner_rank(const Registration *candidate)
{
	Oid owner = relation_owner(candidate->table);

	if (has_privs_of_role(owner, ROLE_PG_DATABASE_OWNER))
		return RANK_DATABASE_OWNER;
	if (schema_aclcheck(install_schema(), owner, ACL_CREATE) == ACLCHECK_OK)
		return RANK_CREATE_ON_SCHEMA;
	return RANK_ANY_ROLE;
}

/*
 * Returns the default filter's registration, palloc'd, or NULL if there is
 * none.  Needs no lock on any table.
 *
 * The highest owner rank wins.  Among one owner's filters the oldest wins,
 * unless its trigger was replaced.  A tie between different owners raises an
 * error, or returns NULL if "quietly" is set.
 */
Registration *
default_find(bool quietly)
{
	Registration *chosen = NULL;
	Registration *competitor = NULL;
	ListCell *cell;

	foreach (cell, marked_registrations())
	{
		Registration *candidate = lfirst(cell);

		if (chosen == NULL || owner_rank(candidate) > owner_rank(chosen))
		{
			chosen = candidate;
			competitor = NULL;
		}
		else if (relation_owner(candidate->table) ==
				 relation_owner(chosen->table))
			chosen =
				chosen->replaced && !candidate->replaced ? candidate : chosen;
		else if (owner_rank(candidate) == owner_rank(chosen))
			competitor = candidate;
	}
	if (competitor != NULL && !quietly)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"tables \"%s\" and \"%s\" both have a filter marked as the default",
				get_rel_name(chosen->table), get_rel_name(competitor->table)),
			errhint(
				"Call username_bloom.attach() on the right one, with make_default => true."));
	return competitor == NULL ? chosen : NULL;
}

/* True if this is the default filter.  Needs no lock on any table. */
bool
default_is(const Registration *registration)
{
	const Registration *found =
		registration->marked_default ? default_find(true) : NULL;

	return found != NULL && found->trigger == registration->trigger;
}

/*
 * True if the filter about to be attached is to be marked as the default.  If
 * it might be, this locks the extension until the end of the transaction, so
 * that of several concurrent attach() calls only one marks its filter.
 */
bool
default_should_be_marked(bool make_default)
{
	if (!make_default && marked_registrations() != NIL)
		return false;
	LockDatabaseObject(ExtensionRelationId, extension_oid(), 0,
					   ShareUpdateExclusiveLock);
	return make_default || marked_registrations() == NIL;
}

/*
 * Removes the default mark from every other filter, taking
 * ShareRowExclusiveLock on their tables.  The current user must own those
 * tables, except that a filter of lower owner rank is left marked, since it
 * loses to the new default anyway.
 */
void
default_unmark_others(const Registration *new_default)
{
	ListCell *cell;

	Assert(relation_is_locked(new_default->table, ShareRowExclusiveLock));

	foreach (cell, marked_registrations())
	{
		Registration *other = lfirst(cell);

		if (other->trigger == new_default->trigger)
			continue;
		if (!owns_relation(other->table, GetUserId()) &&
			owner_rank(other) < owner_rank(new_default))
		{
			/* Sessions remember the default until its table is invalidated. */
			CacheInvalidateRelcacheByRelid(other->table);
			continue;
		}
		resolve_and_lock(other->table, ShareRowExclusiveLock, true);
		other =
			registration_find(registration_list(other->table), other->trigger);
		if (other != NULL)
		{
			other->marked_default = false;
			registration_update(other, trigger_name_choose(other));
		}
	}
}
