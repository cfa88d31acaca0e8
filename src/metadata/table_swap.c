/*
 * table_swap.c
 *		Noticing that another table has taken the name of a filter's table.
 *
 * An online migration copies a table, renames the original away, and renames
 * the copy in.  A filter stays with its table, so the default filter goes on
 * answering for rows that the application no longer writes.  We cannot know
 * that this is not meant, so we only say so.
 *
 * A registration lists its table's former names.  A table that is renamed to
 * one of them is recorded as the successor.  A table that is created under one
 * is not: that is how the next migration's copy begins.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "metadata/default_filter.h"
#include "metadata/index_match.h"
#include "metadata/index_text.h"
#include "metadata/table_swap.h"

/*
 * The table that has the recorded successor's name, or InvalidOid.  Needs no
 * lock.
 */
Oid
swap_successor(const Registration *registration)
{
	List *name = registration->successor;
	Oid table;
	char kind;

	if (name == NIL)
		return InvalidOid;
	table = get_relname_relid(strVal(lsecond(name)),
							  get_namespace_oid(strVal(linitial(name)), true));
	kind = get_rel_relkind(table);
	return table != registration->table && (kind == RELKIND_RELATION ||
											kind == RELKIND_PARTITIONED_TABLE)
			   ? table
			   : InvalidOid;
}

static bool
has_filter_on(Oid table, List *columns)
{
	ListCell *cell;

	foreach (cell, registration_list(table))
	{
		if (equal(((Registration *) lfirst(cell))->columns, columns))
			return true;
	}
	return false;
}

static char *
successor_name(const Registration *registration)
{
	return quote_qualified_identifier(strVal(linitial(registration->successor)),
									  strVal(lsecond(registration->successor)));
}

/*
 * The call that gives the successor such a filter.  It names the table if that
 * has no such index, or if finding one would mean waiting for a lock.
 */
static char *
successor_attach_call(const Registration *registration, Oid successor)
{
	IndexDef *def = ConditionalLockRelationOid(successor, AccessShareLock)
						? index_match_in_table(registration, successor)
						: NULL;
	const Registration *existing =
		def != NULL ? index_match_find(index_match_table(successor), def->index)
					: NULL;

	return index_text_attach_call(
		def != NULL ? index_text_literal(def)
					: quote_literal_cstr(successor_name(registration)),
		existing != NULL ? existing->options : registration->options,
		default_is(registration));
}

/* The successor, if it lacks this filter or its place as the default */
static Oid
successor_in_need(const Registration *registration)
{
	Oid successor = swap_successor(registration);

	if (OidIsValid(successor) && !default_is(registration) &&
		has_filter_on(successor, registration->columns))
		return InvalidOid;
	return successor;
}

/*
 * Returns a palloc'd message if a swap has left this filter behind; otherwise
 * NULL.  Needs no lock, and waits for none, but may lock the successor.
 */
char *
swap_reason(const Registration *registration)
{
	Oid successor = successor_in_need(registration);

	if (!OidIsValid(successor))
		return NULL;
	return psprintf(
		"%s stayed with the old table when another was renamed to %s; for the new table, run %s",
		default_is(registration) ? "the default filter" : "the filter",
		successor_name(registration),
		successor_attach_call(registration, successor));
}

/*
 * Records a successor, and warns.  The rename must not start to wait for the
 * old table because of us, so if that is locked there is only the warning.
 */
static void
note_successor(Registration *registration, List *name, const char *old_table)
{
	Oid successor;

	registration->successor = name;
	successor = successor_in_need(registration);
	if (OidIsValid(successor))
		ereport(
			WARNING,
			errmsg(
				"the filter of index \"%s\" stays with table %s, which used to be %s",
				registration->index_name, old_table,
				successor_name(registration)),
			default_is(registration)
				? errdetail(
					  "It is the default filter, so lookups without a target go on asking the old table.")
				: errdetail(
					  "Lookups that name that index go on asking the old table."),
			errhint("For the new table, run: %s;",
					successor_attach_call(registration, successor)));

	if (!ConditionalLockRelationOid(registration->table,
									ShareUpdateExclusiveLock))
		return;
	registration = registration_find(registration_list(registration->table),
									 registration->trigger);
	if (registration != NULL)
	{
		registration->successor = name;
		registration_update(registration, NULL);
	}
}

/*
 * Makes a table the successor of the user's filters whose tables had its new
 * name.  Returns true if there are any.
 */
static bool
succeed_filters(Oid table, List *name)
{
	bool found = false;
	ListCell *cell;

	foreach (cell, registration_list(InvalidOid))
	{
		Registration *registration = lfirst(cell);
		char *schema;
		char *old_table;

		if (registration->table == table ||
			!list_member(registration->former_tables, name))
			continue;
		schema = get_namespace_name(get_rel_namespace(registration->table));
		old_table = get_rel_name(registration->table);
		if (schema != NULL && old_table != NULL &&
			owns_relation(registration->table, GetUserId()))
		{
			note_successor(registration, name,
						   quote_qualified_identifier(schema, old_table));
			found = true;
		}
	}
	return found;
}

/*
 * Renaming a table back undoes the renames since: cuts the list at that name.
 */
static List *
names_before(List *names, List *name)
{
	ListCell *cell;

	foreach (cell, names)
	{
		if (equal(lfirst(cell), name))
			return list_truncate(names, foreach_current_index(cell));
	}
	return names;
}

/*
 * To be called when a table has been renamed or moved to another schema, under
 * that command's AccessExclusiveLock.
 */
void
swap_note_rename(Oid table, Oid old_schema, char *old_name)
{
	char *old_schema_name = get_namespace_name(old_schema);
	List *name =
		list_make2(makeString(get_namespace_name(get_rel_namespace(table))),
				   makeString(get_rel_name(table)));
	bool is_successor = succeed_filters(table, name);
	ListCell *cell;

	Assert(relation_is_locked(table, AccessExclusiveLock));

	foreach (cell, registration_list(table))
	{
		Registration *registration = lfirst(cell);
		List *former = registration->former_tables;

		if (old_schema_name != NULL)
			former = list_append_unique(
				former,
				list_make2(makeString(old_schema_name), makeString(old_name)));

		/*
		 * A table that is swapped in is the one in use, whatever it was called.
		 */
		registration->former_tables =
			is_successor ? NIL : names_before(former, name);
		if (!list_member(registration->former_tables, registration->successor))
			registration->successor = NIL;
		registration_update(registration, NULL);
	}
}
