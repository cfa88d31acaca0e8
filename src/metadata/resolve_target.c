/*
 * resolve_target.c
 *		What a "target" argument means.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "metadata/resolve_target.h"
#include "base/compat.h"
#include "metadata/index_match.h"

NamedRelation
choice_name(Oid relid)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class class;
	NamedRelation named;
	char kind;

	if (!HeapTupleIsValid(row))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	class = (Form_pg_class) GETSTRUCT(row);
	named = (NamedRelation){relid, class->relnamespace, class->relname, relid};

	kind = class->relkind;
	if (kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX)
	{
		named.table = IndexGetRelation(relid, false);
		kind = get_rel_relkind(named.table);
	}
	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a table or an index of one",
					   NameStr(named.name)),
				errhint("Name the table that holds the names, or its index."));
	return named;
}

/*
 * While we waited for a lock, a migration may have made the relation anew.
 * The statement would have found the new one a moment later, so we go there.
 * Returns whether we did.
 */
bool
choice_follow_name(NamedRelation *named)
{
	Oid successor;

	if (SearchSysCacheExists1(RELOID, ObjectIdGetDatum(named->relid)))
		return false;
	successor = get_relname_relid(NameStr(named->name), named->schema);
	if (!OidIsValid(successor))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation \"%s\" does not exist", NameStr(named->name)));
	*named = choice_name(successor);
	return true;
}

void
choice_require_owner(Oid table)
{
	if (!owns_relation(table, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(table));
}

/* Ownership is checked first too, or anyone could queue for a strong lock. */
NamedRelation
choice_lock(Oid relid, LOCKMODE mode, bool must_own)
{
	NamedRelation named = choice_name(relid);

	do
	{
		if (must_own)
			choice_require_owner(named.table);
		LockRelationOid(named.table, mode);
	} while (choice_follow_name(&named));

	if (must_own)
		choice_require_owner(named.table);
	return named;
}

static bool
reads_username(const IndexShape *shape)
{
	return list_member(shape_key_column_names(shape), makeString("username"));
}

static bool
reads_a_string(const IndexShape *shape)
{
	for (int i = 0; i < shape->key_column_count; i++)
	{
		if (TypeCategory(shape->columns[i].base_type) == TYPCATEGORY_STRING)
			return true;
	}
	return false;
}

static IndexShape *
only_unique_index(List *shapes, bool (*qualifies)(const IndexShape *))
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, shapes)
	{
		if (((IndexShape *) lfirst(cell))->unique && qualifies(lfirst(cell)))
			found = lappend(found, lfirst(cell));
	}
	return list_length(found) == 1 ? linitial(found) : NULL;
}

IndexShape *
choice_among_indexes(Oid table)
{
	List *shapes = shape_of_valid_indexes(table);
	IndexShape *shape = only_unique_index(shapes, reads_username);
	bool any_candidate = false;
	StringInfoData names;
	ListCell *cell;

	if (shape == NULL)
		shape = only_unique_index(shapes, reads_a_string);
	if (shape != NULL)
		return shape;

	initStringInfo(&names);
	foreach (cell, shapes)
	{
		shape = lfirst(cell);
		any_candidate |= shape->unique && reads_a_string(shape);
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "",
						 quote_identifier(shape->name));
	}
	if (any_candidate)
		ereport(
			ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
			errmsg(
				"table \"%s\" has more than one index that could hold its names",
				get_rel_name(table)),
			errhint("Name one of its indexes instead: %s.", names.data));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("table \"%s\" has no unique B-tree index on a string",
				   get_rel_name(table)),
			shapes != NIL
				? errhint("Create one, or name one of its indexes instead: %s.",
						  names.data)
				: errhint("Create one on the column that holds the names."));
}

Choice
choice_of(const NamedRelation *named)
{
	Choice choice = {.registrations = succession_resolve(named->table)};
	ListCell *cell;

	if (named->relid != named->table)
		choice.shape = shape_of_index(named->relid);
	else if (list_length(choice.registrations) != 1)
		choice.shape = choice_among_indexes(named->table);
	else
	{
		choice.registration = linitial(choice.registrations);
		choice.shape = choice.registration->shape;
		return choice;
	}

	if (choice.shape == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation \"%s\" does not exist", NameStr(named->name)));
	if (choice.shape->unsupported != NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot use index \"%s\": %s", choice.shape->name,
				   choice.shape->unsupported),
			errhint(
				"Use a B-tree index on scalar columns, or on expressions of them."));

	foreach (cell, choice.registrations)
	{
		Registration *registration = lfirst(cell);

		if (registration->shape != NULL &&
			registration->shape->index == choice.shape->index)
			choice.registration = registration;
	}
	return choice;
}

void
choice_require_index(const Choice *choice)
{
	if (choice->shape == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg(
				"index \"%s\" of the filter on table \"%s\" no longer exists",
				choice->registration->index_name,
				get_rel_name(choice->registration->table)),
			errdetail("No new index on the same columns has taken its place."),
			errhint(
				"Create one, or detach the filter and attach another index."));
}

void
choice_require_filter(const Choice *choice)
{
	if (choice->registration == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("index \"%s\" has no filter", choice->shape->name),
				errhint("Call username_bloom.attach() first."));
}
