/*
 * default_filter.c
 *		Which filter the one-argument functions mean.
 *
 * attach keeps the claims to one.  But restoring a table can bring in another,
 * and anybody who owns a table can write one by hand, so as to divert all
 * lookups to a table, and to functions, of their own.  A restore renumbers the
 * triggers, so age cannot decide between owners.  Their standing does.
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

static List *
marked_registrations(void)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, registration_list(InvalidOid))
	{
		if (((Registration *) lfirst(cell))->marked_default)
			found = lappend(found, lfirst(cell));
	}
	return found;
}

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

/* Of one owner's claims the oldest stands, unless it was replaced. */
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
			errmsg("tables \"%s\" and \"%s\" both claim the default filter",
				   get_rel_name(chosen->table),
				   get_rel_name(competitor->table)),
			errhint(
				"Call username_bloom.attach() on the right one, with make_default => true."));
	return competitor == NULL ? chosen : NULL;
}

/*
 * Whether the filter about to be attached is to be the default.  If it may be,
 * other such calls wait until we commit, so that only one of them is.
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

/* The caller must own their tables, unless the new claim outranks them. */
void
default_unmark_others(const Registration *new_default)
{
	ListCell *cell;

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
