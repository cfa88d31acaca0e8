/*
 * resolve_target.c
 *		Resolving a "target" argument to a table, an index and a filter.
 */
#include "postgres.h"

#include "catalog/index.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parse_coerce.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/catalog.h"
#include "base/compat.h"
#include "metadata/index_match.h"
#include "metadata/index_text.h"
#include "metadata/letter_case.h"
#include "base/snapshot_notes.h"
#include "metadata/resolve_target.h"

/*
 * Looks up a table or index without locking it.  Raises an error if it does not
 * exist or is another kind of relation.
 */
NamedRelation
resolve_relation(Oid relid)
{
	FormData_pg_class class = relation_row(relid);
	NamedRelation named = {relid, class.relnamespace, class.relname, relid};
	char kind = class.relkind;

	if (!OidIsValid(class.oid))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	if (kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX)
	{
		named.table = IndexGetRelation(relid, false);
		kind = get_rel_relkind(named.table);
	}
	if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a table or an index of one",
					   NameStr(named.name)),
				errhint("Pass the index to search, or its table."));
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
	if (!role_owns(GetUserId(), table))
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
		lock_after_snapshot(named.table, mode);
	} while (resolve_recreated_relation(&named));

	if (must_own)
		resolve_require_owner(named.table);
	return named;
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

/* How likely an index is to hold names: strings first, then unique keys */
static int
name_rank(const IndexDef *def)
{
	return 2 * reads_a_string(def) + def->unique;
}

/*
 * True if a lookup with as many values as "def" takes can only mean its
 * columns: no index on others is as likely to hold the names.
 */
static bool
has_likeliest_columns(const IndexDef *def, List *defs)
{
	int own_rank = -1;
	int other_rank = -1;
	ListCell *cell;

	foreach (cell, defs)
	{
		const IndexDef *other = lfirst(cell);

		if (equal(index_def_input_names(other), index_def_input_names(def)))
			own_rank = Max(own_rank, name_rank(other));
		else if (other->key_input_count == def->key_input_count)
			other_rank = Max(other_rank, name_rank(other));
	}
	return own_rank > other_rank;
}

/*
 * Returns those of a table's indexes that it may stand for.  If the table has a
 * column "username", they read it.  Filters have no say in this, so attaching
 * or detaching one cannot move a lookup to other columns.
 */
static List *
indexes_on_names(Oid table, List *defs)
{
	bool has_usual = get_attnum(table, USUAL_NAME_COLUMN) != InvalidAttrNumber;
	List *plausible = NIL;
	List *found = NIL;
	ListCell *cell;

	foreach (cell, defs)
	{
		if (!has_usual ||
			index_def_reads_column(lfirst(cell), USUAL_NAME_COLUMN))
			plausible = lappend(plausible, lfirst(cell));
	}
	foreach (cell, plausible)
	{
		if (has_likeliest_columns(lfirst(cell), plausible))
			found = lappend(found, lfirst(cell));
	}
	return found;
}

/* Raises the error for a table that stands for none of its indexes. */
static void
report_no_name_index(Oid table, List *defs, List *registrations, TargetUse use)
{
	List *choices = NIL;
	bool any_candidate = false;
	ListCell *cell;

	foreach (cell, defs)
	{
		IndexDef *def = lfirst(cell);
		bool has_filter = index_match_find(registrations, def->index) != NULL;

		if (has_filter || reads_a_string(def))
		{
			choices = has_filter ? lcons(def, choices) : lappend(choices, def);
			any_candidate |= has_filter || def->unique;
		}
	}
	if (any_candidate)
		ereport(
			ERROR, errcode(ERRCODE_AMBIGUOUS_PARAMETER),
			errmsg("cannot tell which index of table \"%s\" is meant",
				   get_rel_name(table)),
			errdetail("These could be meant: %s.", index_text_list(choices)),
			errhint("Pass the index in place of the table, as in %s(%s, ...).",
					use == TARGET_TO_ASK ? "username_maybe_taken"
										 : "username_bloom.attach",
					index_text_literal(linitial(choices))));
	ereport(
		ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		errmsg("table \"%s\" has no unique B-tree index on a string",
			   get_rel_name(table)),
		defs != NIL
			? errhint("Pass one of its indexes in place of the table: %s.",
					  index_text_list(defs))
			: errhint(
				  "Create a B-tree index on the key's columns, and pass that in place of the table."));
}

/* True if "def" leaves out rows, or tells cases apart, and "other" does not. */
static bool
finds_fewer(const IndexDef *def, const IndexDef *other)
{
	return (def->predicate != NULL &&
			!equal(def->predicate, other->predicate)) ||
		   (case_is_folded(other) && !case_is_folded(def));
}

/*
 * Picks the index that a table stands for, among those on its name columns: the
 * only one with a filter, or else the only unique one.  Raises an error if
 * there is none.  The caller has locked the table; the result is palloc'd.
 *
 * A wrong pick would call taken names free.  So for a lookup it is also an
 * error if the table's filters, or an index that ignores case, point elsewhere.
 */
IndexDef *
resolve_name_index(Oid table, List *registrations, TargetUse use)
{
	List *defs = index_def_load_valid(table);
	List *candidates = indexes_on_names(table, defs);
	List *unique = NIL;
	List *attached = NIL;
	IndexDef *def;
	ListCell *cell;

	Assert(relation_is_locked(table, AccessShareLock));

	foreach (cell, candidates)
	{
		def = lfirst(cell);
		if (def->unique && (reads_a_string(def) ||
							index_def_reads_column(def, USUAL_NAME_COLUMN)))
			unique = lappend(unique, def);
		if (index_match_find(registrations, def->index) != NULL)
			attached = lappend(attached, def);
	}

	if (list_length(attached) == 1)
	{
		def = linitial(attached);
		if (list_length(unique) != 1 || def == linitial(unique) ||
			(case_is_folded(def) && def->predicate == NULL) ||
			(list_length(registrations) == 1 &&
			 !finds_fewer(def, linitial(unique))))
			return def;
	}
	if (list_length(unique) != 1 ||
		(use == TARGET_TO_ASK &&
		 (registrations != NIL ||
		  case_find_folding_index(linitial(unique), candidates) != NULL)))
		report_no_name_index(table, defs, registrations, use);
	return linitial(unique);
}

/*
 * Finds the index and filter that a relation stands for.  The caller has locked
 * the table; the result's fields are palloc'd.
 */
ResolvedTarget
resolve_target(const NamedRelation *named, TargetUse use)
{
	List *registrations = index_match_table(named->table);
	Registration *only =
		list_length(registrations) == 1 ? linitial(registrations) : NULL;
	ResolvedTarget resolved = {.registrations = registrations};

	Assert(relation_is_locked(named->table, AccessShareLock));

	if (named->relid != named->table)
		resolved.def = index_def_load(named->relid);
	else if (only != NULL && (use == TARGET_TO_MANAGE || only->def == NULL))
		return (ResolvedTarget){only->def, only, registrations};
	else
		resolved.def = resolve_name_index(named->table, registrations, use);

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
		index_match_find(registrations, resolved.def->index);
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
