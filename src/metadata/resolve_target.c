/*
 * resolve_target.c
 *		Resolving a "target" argument to a table, an index and a filter.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "metadata/index_match.h"
#include "metadata/index_text.h"
#include "metadata/resolve_target.h"

/*
 * Looks up a table or index without locking it.  Raises an error if it does not
 * exist or is another kind of relation.
 */
NamedRelation
resolve_relation(Oid relid)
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
 * To be called after waiting for a lock.  If a migration has meanwhile given
 * the relation's name to another, points *named at that one, as the statement
 * would have found it a moment later, and returns true; the caller must then
 * lock it. Raises an error if the relation is simply gone.
 */
bool
resolve_recreated_relation(NamedRelation *named)
{
	Oid recreated = get_relname_relid(NameStr(named->name), named->schema);

	if (OidIsValid(recreated) && recreated != named->relid)
	{
		*named = resolve_relation(recreated);
		return true;
	}
	if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(named->relid)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation \"%s\" does not exist", NameStr(named->name)));
	return false;
}

/* Raises an error unless the current user owns the table. */
void
resolve_require_owner(Oid table)
{
	if (!owns_relation(table, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(table));
}

/*
 * Looks up a table or index, and locks the table in "mode".  With "must_own",
 * ownership is checked before locking as well as after, or anyone could queue
 * for a strong lock.
 */
NamedRelation
resolve_and_lock(Oid relid, LOCKMODE mode, bool must_own)
{
	NamedRelation named = resolve_relation(relid);

	do
	{
		if (must_own)
			resolve_require_owner(named.table);
		LockRelationOid(named.table, mode);
	} while (resolve_recreated_relation(&named));

	if (must_own)
		resolve_require_owner(named.table);
	return named;
}

static bool
reads_username(const IndexDef *def)
{
	return index_def_reads_column(def, USUAL_NAME_COLUMN);
}

static bool
reads_a_string(const IndexDef *def)
{
	for (int i = 0; i < def->key_input_count; i++)
	{
		if (TypeCategory(def->columns[i].base_type) == TYPCATEGORY_STRING)
			return true;
	}
	return false;
}

/* The one unique index that qualifies; NULL if there are none or several */
static IndexDef *
only_unique_index(List *defs, bool (*qualifies)(const IndexDef *))
{
	List *found = NIL;
	ListCell *cell;

	foreach (cell, defs)
	{
		if (((IndexDef *) lfirst(cell))->unique && qualifies(lfirst(cell)))
			found = lappend(found, lfirst(cell));
	}
	return list_length(found) == 1 ? linitial(found) : NULL;
}

static IndexDef *
pick_name_index(List *defs)
{
	IndexDef *def = only_unique_index(defs, reads_username);

	return def != NULL ? def : only_unique_index(defs, reads_a_string);
}

/*
 * Picks the index that holds a table's names: the only unique index that reads
 * a column called "username", or else the only one that reads a string.  Raises
 * an error if there is no such index.  The caller has locked the table; the
 * result is palloc'd.
 */
IndexDef *
resolve_name_index(Oid table)
{
	List *defs = index_def_load_valid(table);
	IndexDef *def = pick_name_index(defs);
	List *choices = NIL;
	bool any_candidate = false;
	ListCell *cell;

	Assert(relation_is_locked(table, AccessShareLock));

	if (def != NULL)
		return def;

	foreach (cell, defs)
	{
		def = lfirst(cell);
		if (reads_a_string(def))
		{
			choices = lappend(choices, def);
			any_candidate |= def->unique;
		}
	}
	if (any_candidate)
		ereport(
			ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
			errmsg(
				"table \"%s\" has more than one index that could hold its names",
				get_rel_name(table)),
			errhint("Name one of its indexes instead: %s.",
					index_text_list(choices)));
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("table \"%s\" has no unique B-tree index on a string",
				   get_rel_name(table)),
			choices != NIL
				? errhint("Create one, or name one of its indexes instead: %s.",
						  index_text_list(choices))
				: errhint("Create one on the column that holds the names."));
}

/*
 * The index that a table stands for, as in resolve_target(), or NULL if a
 * lookup would raise an error.  The caller has locked the table.
 */
IndexDef *
resolve_table_quietly(Oid table)
{
	List *registrations = index_match_table(table);

	if (list_length(registrations) == 1)
		return ((Registration *) linitial(registrations))->def;
	return pick_name_index(index_def_load_valid(table));
}

/*
 * Finds the index and filter that a relation stands for.  An index stands for
 * itself.  A table stands for its filter if it has exactly one, and otherwise
 * for the index that resolve_name_index picks.  The caller has locked the
 * table; the result's fields are palloc'd.
 */
ResolvedTarget
resolve_target(const NamedRelation *named)
{
	ResolvedTarget resolved = {.registrations =
								   index_match_table(named->table)};

	Assert(relation_is_locked(named->table, AccessShareLock));

	if (named->relid != named->table)
		resolved.def = index_def_load(named->relid);
	else if (list_length(resolved.registrations) != 1)
		resolved.def = resolve_name_index(named->table);
	else
	{
		resolved.registration = linitial(resolved.registrations);
		resolved.def = resolved.registration->def;
		return resolved;
	}

	if (resolved.def == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation \"%s\" does not exist", NameStr(named->name)));
	if (resolved.def->unsupported != NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot use index \"%s\": %s", resolved.def->name,
				   resolved.def->unsupported),
			errhint(
				"Use a B-tree index on scalar columns, or on expressions of them."));

	resolved.registration =
		index_match_find(resolved.registrations, resolved.def->index);
	return resolved;
}

/* Raises an error if the filter's index is gone. */
void
resolve_require_index(const ResolvedTarget *resolved)
{
	if (resolved->def == NULL)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg(
				"index \"%s\" of the filter on table \"%s\" no longer exists",
				resolved->registration->index_name,
				get_rel_name(resolved->registration->table)),
			errdetail("No new index on the same columns has taken its place."),
			errhint(
				"Create one, or detach the filter and attach another index."));
}

/* Raises an error if the index has no filter. */
void
resolve_require_filter(const ResolvedTarget *resolved)
{
	if (resolved->registration == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("index \"%s\" has no filter", resolved->def->name),
				errhint("Call username_bloom.attach() first."));
}
