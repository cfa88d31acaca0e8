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

#include "metadata/resolve_target.h"
#include "base/compat.h"
#include "metadata/default_filter.h"
#include "base/run_as_owner.h"

typedef enum Standing
{
	ANY_ROLE,
	COULD_OVERLOAD_LOOKUPS,
	OWNS_DATABASE
} Standing;

static List *
claims(void)
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, registration_list(InvalidOid))
	{
		if (((Registration *) lfirst(cell))->claims_default)
			found = lappend(found, lfirst(cell));
	}
	return found;
}

static Oid
install_schema(void)
{
	Relation catalog = table_open(ExtensionRelationId, AccessShareLock);
	HeapTuple row = get_catalog_object_by_oid(catalog, Anum_pg_extension_oid,
											  registration_extension());

	table_close(catalog, AccessShareLock);
	if (!HeapTupleIsValid(row))
		elog(ERROR, "extension username_bloom was dropped concurrently");
	return ((Form_pg_extension) GETSTRUCT(row))->extnamespace;
}

static Standing
standing_of(const Registration *claim)
{
	Oid owner = owner_of(claim->table);

	if (has_privs_of_role(owner, ROLE_PG_DATABASE_OWNER))
		return OWNS_DATABASE;
	if (schema_aclcheck(install_schema(), owner, ACL_CREATE) == ACLCHECK_OK)
		return COULD_OVERLOAD_LOOKUPS;
	return ANY_ROLE;
}

/* Of one owner's claims the oldest stands, unless it was replaced. */
Registration *
default_find(bool quietly)
{
	Registration *chosen = NULL;
	Registration *rival = NULL;
	ListCell *cell;

	foreach (cell, claims())
	{
		Registration *claim = lfirst(cell);

		if (chosen == NULL || standing_of(claim) > standing_of(chosen))
		{
			chosen = claim;
			rival = NULL;
		}
		else if (owner_of(claim->table) == owner_of(chosen->table))
			chosen = chosen->replaced && !claim->replaced ? claim : chosen;
		else if (standing_of(claim) == standing_of(chosen))
			rival = claim;
	}
	if (rival != NULL && !quietly)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("tables \"%s\" and \"%s\" both claim the default filter",
				   get_rel_name(chosen->table), get_rel_name(rival->table)),
			errhint(
				"Call username_bloom.attach() on the right one, with make_default => true."));
	return rival == NULL ? chosen : NULL;
}

/*
 * Whether the filter about to be attached is to be the default.  If it may be,
 * other such calls wait until we commit, so that only one of them is.
 */
bool
default_is_to_be_claimed(bool make_default)
{
	if (!make_default && claims() != NIL)
		return false;
	LockDatabaseObject(ExtensionRelationId, registration_extension(), 0,
					   ShareUpdateExclusiveLock);
	return make_default || claims() == NIL;
}

/* The caller must own their tables, unless the new claim outranks them. */
void
default_withdraw_others(const Registration *successor)
{
	ListCell *cell;

	foreach (cell, claims())
	{
		Registration *other = lfirst(cell);

		if (other->trigger == successor->trigger)
			continue;
		if (!owns_relation(other->table, GetUserId()) &&
			standing_of(other) < standing_of(successor))
		{
			/* Sessions remember the default until its table is invalidated. */
			CacheInvalidateRelcacheByRelid(other->table);
			continue;
		}
		choice_lock(other->table, ShareRowExclusiveLock, true);
		other =
			registration_find(registration_list(other->table), other->trigger);
		if (other != NULL)
		{
			other->claims_default = false;
			registration_update(other, registration_name_trigger(other));
		}
	}
}
