/*
 * rename_hook.c
 *		Updating a filter's trigger arguments when something is renamed.
 *
 * A registration (the arguments of a filter's trigger) refers to columns and an
 * index by name.  It survives one rename without this hook (see index_match.c),
 * but not a rename of both its column and its index, and it would come to mean
 * any other column or index that took the old name.  For a table's own name,
 * see metadata/table_swap.c.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "metadata/registration.h"
#include "metadata/table_swap.h"
#include "metadata/trigger_name.h"
#include "write/rename_hook.h"

static ProcessUtility_hook_type next_utility_hook;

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
			registration->former_columns = before;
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
		!owns_relation(table, GetUserId()) || registration_list(table) == NIL ||
		!ConditionalLockRelationOid(table, ShareUpdateExclusiveLock))
		return;

	foreach (cell, registration_list(table))
	{
		Registration *registration = lfirst(cell);

		if (!registration->replaced &&
			strcmp(registration->index_name, old_name) == 0)
		{
			registration->index_name = new_name;

			/* Renaming the trigger would wait for locks on the partitions. */
			registration_update(
				registration,
				has_subclass(table) ? NULL : trigger_name_choose(registration));
		}
	}
}

/* Acts if a table was indeed renamed, or moved to another schema. */
static void
table_renamed(Oid table, Oid old_schema, char *old_name)
{
	char kind = get_rel_relkind(table);

	if ((kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE) &&
		relation_is_locked(table, AccessExclusiveLock) &&
		get_relname_relid(old_name, old_schema) != table)
		swap_note_rename(table, old_schema, old_name);
}

/* Updates registrations after the statement has been executed. */
static void
follow_rename(Node *statement, Oid relation, Oid old_schema, char *old_name)
{
	RenameStmt *rename =
		IsA(statement, RenameStmt) ? (RenameStmt *) statement : NULL;
	char kind = get_rel_relkind(relation);
	ListCell *cell;

	CommandCounterIncrement();
	if (rename != NULL && rename->renameType == OBJECT_COLUMN)
	{
		foreach (cell, find_all_inheritors(relation, NoLock, NULL))
			column_renamed(lfirst_oid(cell), rename->subname, rename->newname);
	}
	else if (rename != NULL && rename->renameType == OBJECT_TABCONSTRAINT)
		index_renamed(old_schema, rename->subname, rename->newname);
	else if (rename != NULL &&
			 (kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX))
		index_renamed(old_schema, old_name, rename->newname);
	else
		table_renamed(relation, old_schema, old_name);
}

/*
 * The relation in a statement that may rename something of a filter's, or NULL
 */
static RangeVar *
renamed_relation(Node *statement)
{
	RenameStmt *rename = (RenameStmt *) statement;
	AlterObjectSchemaStmt *move = (AlterObjectSchemaStmt *) statement;

	if (IsA(statement, RenameStmt) &&
		(rename->renameType == OBJECT_COLUMN ||
		 rename->renameType == OBJECT_INDEX ||
		 rename->renameType == OBJECT_TABLE ||
		 rename->renameType == OBJECT_TABCONSTRAINT))
		return rename->relation;
	if (IsA(statement, AlterObjectSchemaStmt) &&
		move->objectType == OBJECT_TABLE)
		return move->relation;
	return NULL;
}

static void
process_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	RangeVar *name = renamed_relation(statement->utilityStmt);
	Oid relation =
		name != NULL ? RangeVarGetRelid(name, NoLock, true) : InvalidOid;
	Oid schema =
		OidIsValid(relation) ? get_rel_namespace(relation) : InvalidOid;

	next_utility_hook(statement, text, read_only_tree, context, params,
					  environment, destination, completion);

	/*
	 * We looked the name up without a lock, so it may have been another
	 * relation that was renamed.  Check that ours still exists and is the
	 * user's.
	 */
	if (OidIsValid(relation) && get_rel_relkind(relation) != '\0' &&
		owns_relation(relation, GetUserId()))
		follow_rename(statement->utilityStmt, relation, schema, name->relname);
}

/* Installs the hook.  Call while the library is being preloaded. */
void
rename_hook_init(void)
{
	Assert(process_shared_preload_libraries_in_progress);
	next_utility_hook = ProcessUtility_hook != NULL ? ProcessUtility_hook
													: standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}
