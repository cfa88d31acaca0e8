/*
 * utility_hook.c
 *		The hook that runs around each utility statement.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "ddl/enable_trigger.h"
#include "ddl/partition_rewrite.h"
#include "ddl/rename.h"
#include "ddl/table_swap.h"
#include "ddl/utility_hook.h"
#include "metadata/default_filter.h"
#include "metadata/trigger_args.h"
#include "metadata/trigger_name.h"
#include "metadata/trigger_def.h"

static ProcessUtility_hook_type next_utility_hook;

/* True if the statement makes a trigger whose arguments describe a filter. */
static bool
creates_registration(const CreateTrigStmt *create)
{
	Registration parsed = {.options.rate = DEFAULT_RATE};

	return IsA(create, CreateTrigStmt) &&
		   equal(create->funcname,
				 list_make2(makeString("username_bloom"),
							makeString(TRIGGER_FUNCTION_NAME))) &&
		   trigger_args_parse(&parsed, create->args);
}

/*
 * Any other trigger can be marked as the default by its name alone.  Raises an
 * error if the statement gives it such a name, and the user may not do that.
 */
static void
check_trigger_name(const Node *statement)
{
	const char *name = "";

	if (IsA(statement, CreateTrigStmt) &&
		!creates_registration((CreateTrigStmt *) statement))
		name = ((CreateTrigStmt *) statement)->trigname;
	else if (IsA(statement, RenameStmt) &&
			 ((RenameStmt *) statement)->renameType == OBJECT_TRIGGER)
		name = ((RenameStmt *) statement)->newname;

	if (strncmp(name, DEFAULT_NAME_PREFIX, strlen(DEFAULT_NAME_PREFIX)) == 0 &&
		OidIsValid(extension_oid()) && !default_admits_mark())
		ereport(
			ERROR, errcode(ERRCODE_RESERVED_NAME),
			errmsg("trigger name \"%s\" is reserved for the default filter",
				   name),
			errdetail(
				"The default filter is on a table that this role does not own."));
}

/*
 * Returns the statement, or a copy without the mark if it would give the
 * database another default filter and the current user may not do that.  An
 * error would fail a tenant's restore of its own copy of a schema.
 */
static PlannedStmt *
without_foreign_mark(PlannedStmt *statement)
{
	CreateTrigStmt *create = (CreateTrigStmt *) statement->utilityStmt;
	ListCell *cell;

	if (!IsA(create, CreateTrigStmt) ||
		strcmp(strVal(llast(create->funcname)), TRIGGER_FUNCTION_NAME) != 0 ||
		!list_member(create->args, makeString(DEFAULT_MARK)) ||
		!OidIsValid(extension_oid()) || default_admits_mark())
		return statement;

	ereport(
		NOTICE,
		errmsg("the filter of trigger \"%s\" does not become the default",
			   create->trigname),
		errdetail(
			"The default filter is on a table that this role does not own."));
	statement = copyObject(statement);
	create = (CreateTrigStmt *) statement->utilityStmt;
	foreach (cell, create->args)
	{
		if (strcmp(strVal(lfirst(cell)), DEFAULT_MARK) == 0)
			create->args = foreach_delete_current(create->args, cell);
	}
	return statement;
}

/* The name of the table or view that a statement creates, or NULL */
static RangeVar *
created_relation(Node *statement)
{
	switch (nodeTag(statement))
	{
		case T_CreateStmt:
		case T_CreateForeignTableStmt:
			/* There can be thousands of partitions, and none is a successor. */
			return ((CreateStmt *) statement)->partbound == NULL
					   ? ((CreateStmt *) statement)->relation
					   : NULL;
		case T_CreateTableAsStmt:
			return ((CreateTableAsStmt *) statement)->into->rel;
		case T_ViewStmt:
			return ((ViewStmt *) statement)->view;
		default:
			return NULL;
	}
}

/* With IF NOT EXISTS, a relation that is not locked was there before. */
static void
note_creation(const RangeVar *name)
{
	Oid relation;

	if (name->relpersistence == RELPERSISTENCE_TEMP ||
		!OidIsValid(extension_oid()))
		return;
	CommandCounterIncrement();
	relation =
		get_relname_relid(name->relname, RangeVarGetCreationNamespace(name));
	if (OidIsValid(relation) &&
		relation_is_locked(relation, AccessExclusiveLock))
		table_swap_note_creation(relation);
}

static void
process_utility(PlannedStmt *statement, const char *text, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params,
				QueryEnvironment *environment, DestReceiver *destination,
				QueryCompletion *completion)
{
	RangeVar *enabled = enable_trigger_table(statement->utilityStmt);
	RangeVar *created = created_relation(statement->utilityStmt);
	Rename rename = rename_begin(statement->utilityStmt);

	check_trigger_name(statement->utilityStmt);
	next_utility_hook(without_foreign_mark(statement), text, read_only_tree,
					  context, params, environment, destination, completion);

	partition_rewrite_note_statement(statement->utilityStmt);
	if (enabled != NULL)
		enable_trigger_finish(enabled);
	if (created != NULL)
		note_creation(created);
	if (rename.statement != NULL)
		rename_finish(&rename);
}

/* Installs the hook.  Call while the library is being preloaded. */
void
utility_hook_init(void)
{
	Assert(process_shared_preload_libraries_in_progress);
	next_utility_hook = ProcessUtility_hook != NULL ? ProcessUtility_hook
													: standard_ProcessUtility;
	ProcessUtility_hook = process_utility;
}
