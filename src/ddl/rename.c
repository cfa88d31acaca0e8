/*
 * rename.c
 *		Updating a filter's trigger arguments when something is renamed.
 *
 * A registration (the arguments of a filter's trigger) refers to columns and an
 * index by name.  It survives one rename without this (see index_match.c),
 * but not a rename of both its column and its index, and it would come to mean
 * any other column or index that took the old name.  For a table's own name,
 * see table_swap.c.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "base/catalog.h"
#include "base/compat.h"
#include "ddl/rename.h"
#include "ddl/table_swap.h"
#include "metadata/former_names.h"
#include "metadata/registration.h"

/* Updates the table's registrations, if the column was indeed renamed in it. */
static void
column_renamed(Oid table, char *old_name, char *new_name)
{
	ListCell *cell;

	if (get_attnum(table, old_name) != InvalidAttrNumber ||
		get_attnum(table, new_name) == InvalidAttrNumber)
		return;

	foreach (cell, registration_list(table))
	{
		Registration *registration = lfirst(cell);
		List *before = copyObject(registration->columns);
		ListCell *column;

		foreach (column, registration->columns)
		{
			if (strcmp(strVal(lfirst(column)), old_name) == 0)
				strVal(lfirst(column)) = new_name;
		}
		if (!equal(before, registration->columns))
		{
			List *former = registration->former_columns;

			/* Renaming a column back undoes the last rename. */

			registration->former_columns =
				equal(registration->columns,
					  list_copy_head(former, list_length(before)))
					? list_copy_tail(former, list_length(before))
					: list_concat(before, former);
			registration_update(registration, NULL);
		}
	}
}

/*
 * Updates the registrations that name the index.  Renaming an index does not
 * lock its table, and must not start to wait for that lock because of us.  If
 * it is not available, do nothing: the index is still found by its signature.
 */
static void
index_renamed(Oid schema, const char *old_name, char *new_name)
{
	Oid table = IndexGetRelation(get_relname_relid(new_name, schema), true);
	ListCell *cell;

	if (!OidIsValid(table) || OidIsValid(get_relname_relid(old_name, schema)) ||
		!role_owns(GetUserId(), table))
		return;

	foreach (cell, registration_list(table))
	{
		Registration *registration = lfirst(cell);

		if (!registration->replaced &&
			strcmp(registration->index_name, old_name) == 0 &&
			(registration = registration_lock(registration, false)) != NULL)
		{
			registration->index_name = new_name;
			registration_update_and_rename(registration);
		}
	}
}

/* Acts if a table or view was indeed renamed, or moved to another schema. */
static void
table_renamed(Oid table, Oid old_schema, char *old_name)
{
	char *old_schema_name = get_namespace_name(old_schema);

	if (relation_is_locked(table, AccessExclusiveLock) &&
		old_schema_name != NULL &&
		get_relname_relid(old_name, old_schema) != table &&
		table_with_name(table_name_of(table)) == table)
		table_swap_note_rename(table, list_make2(makeString(old_schema_name),
												 makeString(old_name)));
}

/*
 * Notes which relation a statement that is about to run may rename, or move to
 * another schema.
 */
Rename
rename_begin(Node *statement)
{
	Rename rename = {.statement = statement};
	RangeVar *name;

	if (IsA(statement, RenameStmt))
		name = ((RenameStmt *) statement)->relation;
	else if (IsA(statement, AlterObjectSchemaStmt))
		name = ((AlterObjectSchemaStmt *) statement)->relation;
	else
		return (Rename){.statement = NULL};

	if (name != NULL)
	{
		rename.relation = RangeVarGetRelid(name, NoLock, true);
		rename.old_schema = get_rel_namespace(rename.relation);
		rename.old_name = name->relname;
	}
	return rename;
}

/* Updates registrations after that statement has run. */
void
rename_finish(const Rename *rename)
{
	RenameStmt *statement = IsA(rename->statement, RenameStmt)
								? (RenameStmt *) rename->statement
								: NULL;
	ObjectType type = statement != NULL ? statement->renameType : OBJECT_TABLE;
	char kind;
	ListCell *cell;

	if (type != OBJECT_SCHEMA && !OidIsValid(rename->relation))
		return;
	CommandCounterIncrement();
	if (type == OBJECT_SCHEMA)
	{
		table_swap_note_schema_rename(statement->subname, statement->newname);
		return;
	}

	/*
	 * We looked the name up without a lock, so it may have been another
	 * relation that was renamed.  Check that ours still exists and is the
	 * user's.
	 */
	kind = get_rel_relkind(rename->relation);
	if (kind == '\0' || !role_owns(GetUserId(), rename->relation))
		return;

	if (type == OBJECT_COLUMN)
	{
		foreach (cell, find_all_inheritors(rename->relation, NoLock, NULL))
			column_renamed(lfirst_oid(cell), statement->subname,
						   statement->newname);
	}
	else if (type == OBJECT_TABCONSTRAINT)
		index_renamed(rename->old_schema, statement->subname,
					  statement->newname);
	else if (statement != NULL &&
			 (kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX))
		index_renamed(rename->old_schema, rename->old_name, statement->newname);
	else
		table_renamed(rename->relation, rename->old_schema, rename->old_name);
}
