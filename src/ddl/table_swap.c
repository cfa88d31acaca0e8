/*
 * table_swap.c
 *		Following the names of filters' tables.
 *
 * An online migration copies a table, renames the original away, and renames
 * the copy in.  If one transaction makes both renames, the default filter moves
 * to the copy.  In any other case we only record what happened, for
 * metadata/former_names.c.
 *
 * Each function is called after its command, under the command's locks.
 */
#include "postgres.h"

#include "utils/memutils.h"
#include "storage/lock.h"
#include "catalog/pg_inherits.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "utils/lsyscache.h"

#include "base/catalog.h"
#include "ddl/table_swap.h"
#include "metadata/default_filter.h"
#include "metadata/eligibility.h"
#include "metadata/former_names.h"
#include "metadata/index_match.h"
#include "metadata/trigger_name.h"

/* The name that the default's table first gave up, in the transaction below */
static List *name_given_up;
static TransactionId given_up_in;

/*
 * True if attach() would accept the index from the current user, and need no
 * more locks than a transaction is allowed on average.
 */
static bool
is_attachable(IndexDef *def)
{
	List *tables = find_all_inheritors(def->table, NoLock, NULL);
	bool attachable = list_length(tables) <= max_locks_per_xact &&
					  eligibility_check_index(def, &tables) == NULL;
	ListCell *cell;

	foreach (cell, tables)
		attachable &= role_owns(GetUserId(), lfirst_oid(cell));
	return attachable;
}

/*
 * Makes the table's filter on the same key the default, attaching one if need
 * be.  Does nothing if the table can have no such filter.
 */
static void
move_default(const Registration *from, Oid table)
{
	char kind = get_rel_relkind(table);
	IndexDef *def =
		kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE
			? index_match_in_table(from, table)
			: NULL;
	Registration *to;

	if (def == NULL)
		return;
	to = index_match_find(index_match_table(table), def->index);
	if (to != NULL)
	{
		default_mark(to);
		index_match_record(to, def);
		registration_update_and_rename(to);
	}
	else if (is_attachable(def))
	{
		to = palloc(sizeof(Registration));
		*to = (Registration){.table = table, .options = from->options};
		default_mark(to);
		index_match_record(to, def);
		to->trigger_name = trigger_name_choose(to);
		registration_create(to);
	}
}

/*
 * Records that a relation has this name, in the user's filters whose tables had
 * it before.  Returns true if there are any.
 */
static bool
note_successor(List *registrations, List *name)
{
	Oid successor = table_with_name(name);
	bool found = false;
	ListCell *cell;

	foreach (cell, registrations)
	{
		Registration *registration = lfirst(cell);
		List *unused = NIL;

		if (!list_member(registration->former_tables, name) ||
			!OidIsValid(successor) || successor == registration->table ||
			!role_owns(GetUserId(), registration->table))
			continue;
		found = true;

		/* Wait for the lock only if lookups would not notice by themselves. */
		registration = registration_lock(
			registration,
			former_names_successor(registration, &unused) != successor);
		if (registration == NULL)
			continue;
		registration->successor = name;
		registration_update(registration, NULL);
	}
	return found;
}

/* True if a table that has its final name can forget this earlier one. */
static bool
is_working_table_name(List *name, List *final_name)
{
	int part = equal(linitial(name), linitial(final_name)) ? 1 : 0;

	return equal(list_nth(name, 1 - part), list_nth(final_name, 1 - part)) &&
		   is_working_name(strVal(list_nth(name, part)),
						   strVal(list_nth(final_name, part)));
}

/*
 * Records a new name of the filter's table.  "is_successor" says that it was
 * the name of another filter's table.
 *
 * A copy that is swapped in forgets its names, so that the next migration can
 * use them.  The default needs better proof of that than is_successor: an
 * original, too, can be renamed to what its predecessor was called.
 */
static void
note_new_name(Registration *registration, List *old_name, List *name,
			  bool is_successor)
{
	List *names = list_append_unique(registration->former_tables, old_name);
	ListCell *cell;

	if (registration->marked_default
			? list_member(registration->replaced_tables, name)
			: is_successor)
		names = registration->replaced_tables = NIL;

	/* Renaming a table back undoes the renames since. */
	registration->former_tables = NIL;
	foreach (cell, names)
	{
		if (equal(lfirst(cell), name))
			break;
		if (!is_working_table_name(lfirst(cell), name))
			registration->former_tables =
				lappend(registration->former_tables, lfirst(cell));
	}

	if (!list_member(registration->former_tables, registration->successor))
		registration->successor = NIL;
	if (registration->table_name != NIL)
		registration->table_name = name;
	registration_update(registration, NULL);
}

/*
 * A table that has taken the name of a filter's could be meant under a later
 * name too, unless that one says that the swap has been undone.
 */
static void
follow_successor(Oid table, List *old_name)
{
	ListCell *cell;

	foreach (cell, registration_list(InvalidOid))
	{
		Registration *registration = lfirst(cell);

		if (registration->table == table ||
			!equal(registration->successor, old_name) ||
			!role_owns(GetUserId(), registration->table) ||
			(registration = registration_lock(registration, true)) == NULL)
			continue;
		registration->successor = table_name_of(table);
		registration->former_tables = list_append_unique(
			registration->former_tables, registration->successor);
		registration_update(registration, NULL);
	}
}

/* For a table or view that has been created */
void
table_swap_note_creation(Oid table)
{
	note_successor(registration_list(InvalidOid), table_name_of(table));
}

/* For a table or view that has been renamed, or moved to another schema */
void
table_swap_note_rename(Oid table, List *old_name)
{
	List *name = table_name_of(table);
	const Registration *old_default = default_find();
	bool is_successor = note_successor(registration_list(InvalidOid), name);
	ListCell *cell;

	Assert(relation_is_locked(table, AccessExclusiveLock));
	if (!is_working_table_name(name, old_name))
		follow_successor(table, old_name);

	foreach (cell, registration_list(table))
		note_new_name(lfirst(cell), old_name, name, is_successor);

	if (old_default != NULL && old_default->table == table &&
		!TransactionIdIsCurrentTransactionId(given_up_in))
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		name_given_up = copyObject(old_name);
		given_up_in = GetCurrentTransactionId();
		MemoryContextSwitchTo(caller);
	}
	if (old_default == NULL || !is_successor)
		return;

	/* A copy that brought its own mark has the default already. */
	if (old_default->table == table ||
		(list_member(old_default->former_tables, name) &&
		 role_owns(GetUserId(), old_default->table) &&
		 TransactionIdIsCurrentTransactionId(given_up_in) &&
		 equal(name_given_up, name)))
		move_default(old_default, table);
}

/* For a schema that has been renamed, and with it each of its tables */
void
table_swap_note_schema_rename(char *old_name, char *new_name)
{
	Oid schema = get_namespace_oid(new_name, false);
	List *registrations = registration_list(InvalidOid);
	List *taken = NIL;
	ListCell *cell;

	foreach (cell, registrations)
	{
		Registration *registration = lfirst(cell);
		ListCell *name;

		foreach (name, registration->former_tables)
		{
			if (strcmp(strVal(linitial(lfirst(name))), new_name) == 0 &&
				note_successor(list_make1(registration), lfirst(name)))
				taken = lappend(taken, lfirst(name));
		}
	}

	foreach (cell, registrations)
	{
		Registration *registration = lfirst(cell);
		List *name;
		ListCell *former;

		/* A default that records its table's name notices by itself. */
		if (get_rel_namespace(registration->table) != schema ||
			(registration = registration_lock(
				 registration, registration->former_tables != NIL ||
								   (registration->marked_default &&
									registration->table_name == NIL))) == NULL)
			continue;

		/* Any table that has taken one of its names has moved along. */
		foreach (former, registration->former_tables)
		{
			List *moved =
				list_make2(makeString(new_name), lsecond(lfirst(former)));

			if (strcmp(strVal(linitial(lfirst(former))), old_name) != 0)
				continue;
			if (equal(lfirst(former), registration->successor))
				registration->successor = moved;
			registration->former_tables =
				list_append_unique(registration->former_tables, moved);
		}
		name = table_name_of(registration->table);
		note_new_name(registration,
					  list_make2(makeString(old_name), lsecond(name)), name,
					  list_member(taken, name));
	}
}
