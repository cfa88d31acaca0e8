/*
 * index_match.c
 *		Which index a registration means today.
 *
 * Migrations rebuild, rename and swap indexes, and neither an index's OID nor
 * its name survives them all.  So a registration describes its index in several
 * ways, and the rules below are tried from the surest down.  No two
 * registrations get the same index.
 */
#include "postgres.h"

#include "nodes/value.h"
#include "utils/lsyscache.h"

#include "metadata/index_match.h"

typedef bool (*Rule)(const Registration *registration, const IndexShape *shape);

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
 * A column that is renamed out of the way and then dropped hands the filter
 * over to the column that took its name.
 */
static bool
has_same_columns(const Registration *registration, const IndexShape *shape)
{
	return equal(shape_key_column_names(shape),
				 columns_exist(shape->table, registration->columns)
					 ? registration->columns
					 : registration->former_columns);
}

static bool
has_same_name(const Registration *registration, const IndexShape *shape)
{
	return strcmp(registration->index_name, shape->name) == 0;
}

static bool
is_the_same_index(const Registration *registration, const IndexShape *shape)
{
	return has_same_name(registration, shape) &&
		   has_same_columns(registration, shape);
}

static bool
is_a_copy(const Registration *registration, const IndexShape *shape)
{
	return registration->signature != NULL &&
		   has_same_columns(registration, shape) &&
		   strcmp(registration->signature, shape_signature(shape)) == 0;
}

/* An index that was there all along serves some other purpose. */
static bool
is_a_newcomer(const Registration *registration, const IndexShape *shape)
{
	return has_same_columns(registration, shape) &&
		   !list_member(registration->bystanders,
						makeString(shape_signature(shape)));
}

static bool
is_a_unique_newcomer(const Registration *registration, const IndexShape *shape)
{
	return shape->unique && is_a_newcomer(registration, shape);
}

/* The trigger was replaced, or a column was renamed without the library. */
static bool
is_known_by_name_only(const Registration *registration, const IndexShape *shape)
{
	return has_same_name(registration, shape) &&
		   !columns_exist(shape->table, registration->columns);
}

static IndexShape *
first_match(Rule rule, const Registration *registration, List *shapes)
{
	ListCell *cell;

	foreach (cell, shapes)
	{
		if (rule(registration, lfirst(cell)))
			return lfirst(cell);
	}
	return NULL;
}

List *
succession_resolve(Oid table)
{
	static const Rule rules[] = {is_the_same_index, is_a_copy,
								 is_known_by_name_only, is_a_unique_newcomer,
								 is_a_newcomer};
	List *registrations = registration_list(table);
	List *unclaimed =
		registrations != NIL ? shape_of_valid_indexes(table) : NIL;
	ListCell *cell;

	for (size_t i = 0; i < lengthof(rules); i++)
	{
		foreach (cell, registrations)
		{
			Registration *registration = lfirst(cell);

			if (registration->shape == NULL)
				registration->shape =
					first_match(rules[i], registration, unclaimed);
			unclaimed = list_delete_ptr(unclaimed, registration->shape);
		}
	}
	return registrations;
}

/* A registration whose index is gone, and which this one could be meant for */
Registration *
succession_find_orphan(List *registrations, const IndexShape *shape)
{
	List *columns = shape_key_column_names(shape);
	ListCell *cell;

	foreach (cell, registrations)
	{
		Registration *orphan = lfirst(cell);

		if (orphan->shape == NULL &&
			(list_intersection(orphan->columns, columns) != NIL ||
			 !columns_exist(shape->table, orphan->columns)))
			return orphan;
	}
	return NULL;
}

/* Describes this index in the registration, which the caller then stores. */
void
succession_record(Registration *registration, IndexShape *shape)
{
	ListCell *cell;

	registration->shape = shape;
	registration->index_name = shape->name;
	registration->columns = shape_key_column_names(shape);
	registration->former_columns = NIL;
	registration->signature = shape_signature(shape);
	registration->bystanders = NIL;

	foreach (cell, shape_of_valid_indexes(shape->table))
	{
		IndexShape *other = lfirst(cell);

		if (has_same_columns(registration, other) &&
			!is_a_copy(registration, other))
			registration->bystanders = list_append_unique(
				registration->bystanders, makeString(shape_signature(other)));
	}
}
