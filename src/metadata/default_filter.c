/*
 * default_filter.c
 *		Choosing the default filter, which the one-argument functions use.
 *
 * The default is marked by an argument of its trigger.  attach() keeps one mark
 * in a database, but copying a table's definition copies its mark too.  A
 * restore renumbers triggers, so their age cannot decide between two marks, and
 * lookups raise an error until attach() has left one.
 *
 * Anybody who owns a table can write such a trigger by hand.  The mark is
 * dropped from it unless that role also owns the present default's table.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_extension.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "base/backend_cache.h"
#include "base/catalog.h"
#include "base/compat.h"
#include "metadata/citus.h"
#include "metadata/default_filter.h"
#include "metadata/former_names.h"
#include "metadata/trigger_def.h"

typedef enum OwnerRank
{
	RANK_ANY_ROLE,
	RANK_CREATE_ON_SCHEMA,
	RANK_DATABASE_OWNER
} OwnerRank;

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

static OwnerRank
owner_rank(const Registration *mark)
{
	Oid owner = relation_row(mark->table).relowner;

	if (has_privs_of_role(owner, ROLE_PG_DATABASE_OWNER))
		return RANK_DATABASE_OWNER;
	if (schema_aclcheck(install_schema(), owner, ACL_CREATE) == ACLCHECK_OK)
		return RANK_CREATE_ON_SCHEMA;
	return RANK_ANY_ROLE;
}

/*
 * True if a mark does not count beside another.
 *
 * A replaced trigger has only its name for a mark, and anybody can choose that.
 * And version 1.1.0, which recorded no table_name, left a previous default
 * marked if the new one's owner ranked higher.  A table of the same name is no
 * such case, but a copy for another tenant.
 */
static bool
yields_to(const Registration *mark, const Registration *other)
{
	const char *name = get_rel_name(mark->table);

	if (mark->replaced != other->replaced)
		return mark->replaced;
	return mark->table_name == NIL && other != mark &&
		   owner_rank(mark) < owner_rank(other) && name != NULL &&
		   get_relname_relid(name, get_rel_namespace(other->table)) !=
			   other->table;
}

/*
 * Lists the filters whose mark counts, and adds to *dependencies what a
 * CacheLoader needs.  Citus can copy a table's trigger to its shards.  Those
 * are left out, since each has only some of the names.
 */
static List *
find_marks(List **dependencies)
{
	List *marks = NIL;
	List *counting = NIL;
	ListCell *cell;

	foreach (cell, registration_list(InvalidOid))
	{
		Registration *mark = lfirst(cell);

		if (mark->marked_default && !citus_is_shard(mark->table))
			marks = lappend(marks, mark);
	}
	if (list_length(marks) > 1)
		*dependencies = lappend_oid(*dependencies, CACHE_ROLES);
	foreach (cell, marks)
	{
		Registration *mark = lfirst(cell);
		bool yields = false;

		*dependencies = lappend_oid(*dependencies, mark->table);
		for (int i = 0; i < list_length(marks); i++)
			yields |= yields_to(mark, list_nth(marks, i));
		if (!yields)
			counting = lappend(counting, mark);
	}
	return counting;
}

static List *
list_marks(void)
{
	List *unused = NIL;

	return find_marks(&unused);
}

/*
 * Lists the filters that could be the default.  A mark that was copied along
 * with its trigger is left out: it records the name of another marked table.
 */
static List *
find_candidates(List **dependencies)
{
	List *marks = find_marks(dependencies);
	List *tables = NIL;
	List *candidates = NIL;
	ListCell *cell;

	if (list_length(marks) < 2)
		return marks;
	foreach (cell, marks)
		tables = lappend_oid(tables, ((Registration *) lfirst(cell))->table);
	foreach (cell, marks)
	{
		if (!list_member_oid(
				tables, former_names_successor(lfirst(cell), dependencies)))
			candidates = lappend(candidates, lfirst(cell));
	}
	return candidates != NIL ? candidates : marks;
}

/*
 * Returns the default filter's registration, palloc'd, or NULL if none or
 * several are marked.  Needs no lock on any table.
 */
Registration *
default_find(void)
{
	List *unused = NIL;
	List *candidates = find_candidates(&unused);

	return list_length(candidates) == 1 ? linitial(candidates) : NULL;
}

/*
 * Like default_find(), but raises an error in place of returning NULL.  Adds to
 * *dependencies what a CacheLoader needs for the answer to be kept.
 */
Registration *
default_require(List **dependencies)
{
	List *candidates = find_candidates(dependencies);

	if (candidates == NIL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("this database has no default filter"),
			errhint(
				"Call username_bloom.attach() on the index that lookups should search, with make_default => true, or pass that index as the first argument."));
	if (list_length(candidates) > 1)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("tables %s and %s both have a filter marked as the default",
				   qualified_relation_name(
					   ((Registration *) linitial(candidates))->table),
				   qualified_relation_name(
					   ((Registration *) lsecond(candidates))->table)),
			errhint(
				"Call username_bloom.attach() on the right one, with make_default => true."));
	return linitial(candidates);
}

/* True if this is the default filter.  Needs no lock on any table. */
bool
default_is(const Registration *registration)
{
	const Registration *found =
		registration->marked_default ? default_find() : NULL;

	return found != NULL && found->trigger == registration->trigger;
}

static void
lock_marks(LOCKMODE mode)
{
	LockDatabaseObject(ExtensionRelationId, extension_oid(), 0, mode);
	InvalidateCatalogSnapshot();
}

/* Keeps other transactions from adding a mark, until this one ends. */
void
default_lock(void)
{
	lock_marks(ShareUpdateExclusiveLock);
}

/* True if no filter is marked.  If so, this calls default_lock(). */
bool
default_is_vacant(void)
{
	if (list_marks() != NIL)
		return false;
	default_lock();
	return list_marks() == NIL;
}

/*
 * True if the current user may create a trigger that is marked as the default.
 * Keeps other roles from adding a mark, and has every session look for the
 * default again.
 *
 * Superusers are always admitted, so they do not wait for each other.  Citus
 * copies a trigger to the shards over several connections that commit together.
 */
bool
default_admits_mark(void)
{
	bool admits = true;
	ListCell *cell;

	lock_marks(superuser() ? ShareLock : ShareUpdateExclusiveLock);
	foreach (cell, list_marks())
	{
		Oid table = ((Registration *) lfirst(cell))->table;

		admits &= role_owns(GetUserId(), table);
		invalidate_relation(table);
	}
	return admits;
}

/*
 * Marks a filter as the default, for its table under its present name, and
 * removes the other marks.  The caller holds ShareRowExclusiveLock on the
 * table, and stores the registration.  The current user must own the other
 * marked tables, and gets the same lock on them.
 */
void
default_mark(Registration *registration)
{
	List *name = table_name_of(registration->table);
	ListCell *cell;

	Assert(relation_is_locked(registration->table, ShareRowExclusiveLock));

	registration->marked_default = true;
	registration->table_name = name;
	registration->former_tables = registration->successor = NIL;
	foreach (cell, list_marks())
	{
		Registration *other = lfirst(cell);
		List *names;

		if (other->trigger == registration->trigger)
			continue;
		if (!role_owns(GetUserId(), other->table))
			ereport(
				ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg(
					"must be owner of table %s, which has the default filter",
					qualified_relation_name(other->table)),
				errhint(
					"Call username_bloom.attach() with make_default => true as a role that owns both tables."));
		LockRelationOid(other->table, ShareRowExclusiveLock);
		if ((other = registration_lock(other, true)) == NULL)
			continue;

		/* A later rename to one of these names completes a swap. */
		names = lappend(list_copy(other->former_tables),
						table_name_of(other->table));
		registration->replaced_tables = list_member(names, name) ? NIL : names;

		other->marked_default = false;
		other->table_name = other->replaced_tables = NIL;
		registration_update_and_rename(other);
	}
}
