/*
 * index_match.c
 *		Matching each filter's registration to one of its table's indexes.
 *
 * Migrations rebuild, rename and swap indexes, and neither an index's OID nor
 * its name survives them all.  So a registration describes its index in several
 * ways, and the matching rules are tried in order, the most reliable first.  No
 * two registrations get the same index.
 */
#include "postgres.h"

#include "nodes/value.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "key/index_signature.h"
#include "metadata/index_match.h"

typedef bool (*Rule)(const Registration *registration, const IndexDef *def);

/* True if the list is not empty and the table has a column of each name. */
static bool
columns_exist(Oid table, List *names)
{
	ListCell *cell;

	foreach (cell, names)
	{
		if (get_attnum(table, strVal(lfirst(cell))) == InvalidAttrNumber)
			return false;
	}
	return names != NIL;
}

/*
 * True if the index reads the registered columns.  If one of those no longer
 * exists, their names before the last rename count instead.  So when a
 * migration renames a column away and then drops it, the filter moves to the
 * column that took its name.
 */
static bool
has_same_columns(const Registration *registration, const IndexDef *def)
{
	return equal(index_def_input_names(def),
				 columns_exist(def->table, registration->columns)
					 ? registration->columns
					 : list_copy_head(registration->former_columns,
									  list_length(registration->columns)));
}

static bool
has_same_name(const Registration *registration, const IndexDef *def)
{
	return strcmp(registration->index_name, def->name) == 0;
}

static bool
is_the_same_index(const Registration *registration, const IndexDef *def)
{
	return has_same_name(registration, def) &&
		   has_same_columns(registration, def);
}

static bool
has_same_definition(const Registration *registration, const IndexDef *def)
{
	return registration->signature != NULL &&
		   has_same_columns(registration, def) &&
		   strcmp(registration->signature, index_signature(def)) == 0;
}

/*
 * True for an index on the same columns that did not exist when the
 * registration was written.  One that did exist serves some other purpose.
 */
static bool
is_new_index(const Registration *registration, const IndexDef *def)
{
	return has_same_columns(registration, def) &&
		   !list_member(registration->other_signatures,
						makeString(index_signature(def)));
}

static bool
is_new_unique_index(const Registration *registration, const IndexDef *def)
{
	return def->unique && is_new_index(registration, def);
}

/*
 * Matches by name alone when the registered columns are of no use: the trigger
 * was replaced, or a column was renamed while the library was not loaded.
 */
static bool
is_known_by_name_only(const Registration *registration, const IndexDef *def)
{
	return has_same_name(registration, def) &&
		   !columns_exist(def->table, registration->columns);
}

static IndexDef *
first_match(Rule rule, const Registration *registration, List *defs)
{
	ListCell *cell;

	foreach (cell, defs)
	{
		if (rule(registration, lfirst(cell)))
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Returns the table's registrations, palloc'd, each with "def" set to its
 * index, or to NULL if none matches.  The caller has locked the table.
 */
List *
index_match_table(Oid table)
{
	static const Rule rules[] = {is_the_same_index, has_same_definition,
								 is_known_by_name_only, is_new_unique_index,
								 is_new_index};
	List *registrations = registration_list(table);
	List *unmatched_indexes =
		registrations != NIL ? index_def_load_valid(table) : NIL;
	ListCell *cell;

	Assert(relation_is_locked(table, AccessShareLock));

	for (size_t i = 0; i < lengthof(rules); i++)
	{
		foreach (cell, registrations)
		{
			Registration *registration = lfirst(cell);

			if (registration->def == NULL)
				registration->def =
					first_match(rules[i], registration, unmatched_indexes);
			unmatched_indexes =
				list_delete_ptr(unmatched_indexes, registration->def);
		}
	}
	return registrations;
}

/*
 * Returns the index of another table that is most like the registration's, or
 * NULL.  The caller has locked that table.
 */
IndexDef *
index_match_in_table(const Registration *registration, Oid table)
{
	static const Rule rules[] = {has_same_definition, is_new_unique_index,
								 is_new_index};
	List *defs = index_def_load_valid(table);
	IndexDef *def = NULL;

	for (size_t i = 0; i < lengthof(rules) && def == NULL; i++)
		def = first_match(rules[i], registration, defs);
	return def;
}

/* Returns the matched registration that has this index, or NULL. */
Registration *
index_match_find(List *registrations, Oid index)
{
	ListCell *cell;

	foreach (cell, registrations)
	{
		Registration *registration = lfirst(cell);

		if (registration->def != NULL && registration->def->index == index)
			return registration;
	}
	return NULL;
}

/*
 * Returns a registration that has lost its index and that attach() may reuse
 * for this one, because they share a column or its own columns are gone.  NULL
 * if there is none.
 */
Registration *
index_match_find_unmatched(List *registrations, const IndexDef *def)
{
	List *columns = index_def_input_names(def);
	ListCell *cell;

	foreach (cell, registrations)
	{
		Registration *unmatched = lfirst(cell);

		if (unmatched->def == NULL &&
			(list_intersection(unmatched->columns, columns) != NIL ||
			 !columns_exist(def->table, unmatched->columns)))
			return unmatched;
	}
	return NULL;
}

/*
 * Describes the index in the registration, for later matching.  This changes
 * only memory; the caller, who has locked the table, stores it.
 */
void
index_match_record(Registration *registration, IndexDef *def)
{
	ListCell *cell;

	Assert(def->table == registration->table);
	Assert(relation_is_locked(def->table, AccessShareLock));

	registration->def = def;
	registration->index_name = def->name;
	registration->columns = index_def_input_names(def);
	registration->former_columns = NIL;
	registration->signature = index_signature(def);
	registration->other_signatures = NIL;

	foreach (cell, index_def_load_valid(def->table))
	{
		IndexDef *other = lfirst(cell);

		if (has_same_columns(registration, other) &&
			!has_same_definition(registration, other))
			registration->other_signatures =
				list_append_unique(registration->other_signatures,
								   makeString(index_signature(other)));
	}
}
