/*
 * former_names.c
 *		Finding the table or column that has taken a name from a filter's.
 *
 * A filter stays with its table through a rename.  If another table then gets
 * the old name, the application may be using either.  A lookup that does not
 * name its table must not guess, so it raises an error until attach() says
 * which is meant.  ddl/table_swap.c records the names, and settles the one case
 * that leaves no doubt.
 *
 * The other table counts only if its owner may write to the filter's table, or
 * if the owner of the filter's table gave it the name.  Otherwise any role that
 * can create a table could make lookups fail.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_rewrite.h"
#include "rewrite/rewriteSupport.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/backend_cache.h"
#include "base/catalog.h"
#include "base/compat.h"
#include "metadata/former_names.h"
#include "metadata/index_text.h"

/* The schema and name of a locked table, as a new list of two Strings */
List *
table_name_of(Oid table)
{
	return list_make2(makeString(get_namespace_name(get_rel_namespace(table))),
					  makeString(get_rel_name(table)));
}

/* The table, view or the like that has this name, or InvalidOid.  No lock. */
Oid
table_with_name(List *name)
{
	Oid relation = get_relname_relid(
		strVal(lsecond(name)), get_namespace_oid(strVal(linitial(name)), true));
	char kind = get_rel_relkind(relation);

	return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
				   kind == RELKIND_VIEW || kind == RELKIND_MATVIEW ||
				   kind == RELKIND_FOREIGN_TABLE
			   ? relation
			   : InvalidOid;
}

/*
 * True for a name like users_new or new_users, beside the final name users.  A
 * migration gives such a name to a copy, and the next one uses it again.
 */
bool
is_working_name(const char *name, const char *final_name)
{
	size_t length = strlen(final_name);
	size_t extra = strlen(name) - length;

	return strlen(name) > length &&
		   ((name[length] == '_' && strncmp(name, final_name, length) == 0) ||
			((name[0] == '_' || strncmp(name, "new_", extra) == 0 ||
			  strncmp(name, "tmp_", extra) == 0) &&
			 strcmp(name + extra, final_name) == 0));
}

/* True for a view that reads this table and no other, as an alias does. */
static bool
is_view_of(Oid view, Oid table)
{
	Oid rule = GetSysCacheOid2(RULERELNAME, Anum_pg_rewrite_oid,
							   ObjectIdGetDatum(view),
							   CStringGetDatum(ViewSelectRuleName));
	List *tables = NIL;
	ListCell *cell;

	if (get_rel_relkind(view) != RELKIND_VIEW)
		return false;
	foreach (cell, catalog_dependencies(RewriteRelationId, rule))
	{
		Form_pg_depend use = catalog_form(lfirst(cell));

		if (use->refclassid == RelationRelationId && use->refobjid != view)
			tables = list_append_unique_oid(tables, use->refobjid);
	}
	return equal(tables, list_make1_oid(table));
}

static bool
may_write_to(Oid role, Oid table)
{
	bool missing = false;

	return role_owns(role, table) ||
		   pg_class_aclcheck_ext(table, role, ACL_INSERT | ACL_UPDATE,
								 &missing) == ACLCHECK_OK;
}

/*
 * Returns the relation that has taken one of the names of the filter's table,
 * or InvalidOid.  Adds to *dependencies what a CacheLoader needs for the answer
 * to be kept.  Needs no lock.
 */
Oid
former_names_successor(const Registration *registration, List **dependencies)
{
	List *names = list_copy(registration->former_tables);
	ListCell *cell;

	/* This differs from the present name after a rename that no hook saw. */
	if (registration->marked_default && registration->table_name != NIL)
		names = lappend(names, registration->table_name);

	foreach (cell, names)
	{
		List *name = lfirst(cell);
		Oid other = table_with_name(name);

		*dependencies = lappend_oid(
			*dependencies, cache_name_dependency(
							   get_namespace_oid(strVal(linitial(name)), true),
							   strVal(lsecond(name))));
		if (!OidIsValid(other) || other == registration->table)
			continue;
		*dependencies =
			lappend_oid(lappend_oid(*dependencies, other), CACHE_ROLES);
		if ((equal(name, registration->successor) ||
			 may_write_to(relation_row(other).relowner, registration->table)) &&
			!is_view_of(other, registration->table))
			return other;
	}
	return InvalidOid;
}

/*
 * Raises an error if former_names_successor() finds a relation.  "is_default"
 * says that the lookup named no target; otherwise it named the filter's index.
 * The caller has locked the table.
 */
void
former_names_check_table(const Registration *registration, bool is_default,
						 List **dependencies)
{
	Oid successor = former_names_successor(registration, dependencies);
	const char *stay;

	if (!OidIsValid(successor))
		return;
	stay = index_text_attach_call(index_text_literal(registration->def),
								  registration->options,
								  registration->marked_default);
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("the lookup could mean table %s or %s",
			   qualified_relation_name(registration->table),
			   qualified_relation_name(successor)),
		errdetail(
			"Index \"%s\" is on the first, and the second has taken that table's former name.",
			registration->def->name),
		is_default
			? errhint(
				  "For the second, run: %s; For the first, run: %s;",
				  index_text_attach_call(
					  quote_literal_cstr(qualified_relation_name(successor)),
					  registration->options, true),
				  stay)
			: errhint(
				  "For the second, pass its index, or give that index this one's name. For the first, run: %s;",
				  stay));
}

/*
 * Raises an error if another column has taken the former name of one that the
 * default filter's key reads.  The caller has locked the table.
 */
void
former_names_check_columns(const Registration *registration)
{
	List *columns = index_def_input_names(registration->def);
	ListCell *cell;

	foreach (cell, columns != NIL ? registration->former_columns : NIL)
	{
		const char *former = strVal(lfirst(cell));
		const char *column = strVal(list_nth(
			columns, foreach_current_index(cell) % list_length(columns)));

		if (strcmp(former, column) != 0 && !is_working_name(former, column) &&
			get_attnum(registration->table, former) != InvalidAttrNumber)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the lookup could mean column \"%s\" or \"%s\"", column,
					   former),
				errdetail(
					"The default filter is on the first, and the second has taken that column's former name."),
				errhint(
					"Call username_bloom.attach() on the index that lookups should search, with make_default => true."));
	}
}
