/*
 * enforce.c
 *		Putting a unique key in force, and keeping it so through DDL.
 *
 * Event triggers call us around each command that could get past the row
 * trigger.  Unlike hooks, they work when the library is not preloaded.
 *
 * Before the command we keep the key's writers out.  After it we check the rows
 * that it has brought in, or whose keys it has changed, or that were written
 * while the trigger was off.  A command that would drop the trigger is refused.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "base/catalog.h"
#include "base/compat.h"
#include "metadata/unique_def.h"
#include "unique/check.h"
#include "unique/drop_guard.h"
#include "unique/enforce.h"
#include "unique/restore.h"
#include "unique/validate.h"

/* What a command may do to the unique keys of its table */
typedef struct Effects
{
	RangeVar *table;	   /* NULL if nothing */
	LOCKMODE lock;		   /* that the command takes on it */
	RangeVar *added;	   /* the table that the new rows are in or below */
	bool is_new_partition; /* the table is, and so is empty */
	bool enables_triggers;
	bool disables_triggers;
	List *switched_triggers; /* their names; a NULL stands for all */
	List *rewritten_columns; /* of String */
	bool may_drop_trigger;
} Effects;

/* A unique key of the command's table, as it was before the command */
typedef struct Before
{
	Oid index;
	Oid root;
	char *index_name;
	Oid enabled_on;	  /* the table on which the command enables it, if any */
	List *unchecked;  /* those at or below that whose trigger was off */
	bool was_dropped; /* by us, since the command makes the index anew */
} Before;

typedef struct Command
{
	Node *statement;
	List *keys; /* of Before */
} Command;

/* Those that have started, the latest first; some may have failed since. */
static List *commands;

static void
describe_subcommand(Effects *effects, const AlterTableCmd *command)
{
	switch (command->subtype)
	{
		case AT_EnableTrig:
		case AT_EnableAlwaysTrig:
		case AT_EnableReplicaTrig:
		case AT_EnableTrigAll:
		case AT_EnableTrigUser:
			effects->enables_triggers = true;
			effects->switched_triggers =
				lappend(effects->switched_triggers, command->name);
			break;
		case AT_DisableTrig:
		case AT_DisableTrigAll:
		case AT_DisableTrigUser:
			effects->disables_triggers = true;
			effects->switched_triggers =
				lappend(effects->switched_triggers, command->name);
			break;
		case AT_DropColumn:
			effects->may_drop_trigger = true;
			break;
		case AT_AttachPartition:
			effects->added = castNode(PartitionCmd, command->def)->name;
			break;
		default:
			if (command->subtype == AT_AlterColumnType ||
				sets_expression(command))
				effects->rewritten_columns = lappend(effects->rewritten_columns,
													 makeString(command->name));

			/* The rows that are moved get their generated columns anew. */
			if (moves_rows_between_partitions(command))
				effects->added = effects->table;
			break;
	}
}

static Effects
effects_of(Node *statement)
{
	Effects effects = {0};
	ListCell *cell;

	if (IsA(statement, AlterTableStmt))
	{
		AlterTableStmt *alter = (AlterTableStmt *) statement;

		effects.table = alter->relation;
		effects.lock = AlterTableGetLockLevel(alter->cmds);
		foreach (cell, alter->cmds)
			describe_subcommand(&effects, lfirst(cell));
		if (effects.added == NULL && !effects.enables_triggers &&
			!effects.disables_triggers && effects.rewritten_columns == NIL &&
			!effects.may_drop_trigger)
			effects.table = NULL;
	}
	else if (IsA(statement, CreateStmt) &&
			 ((CreateStmt *) statement)->partbound != NULL)
	{
		effects.table = ((CreateStmt *) statement)->relation;
		effects.is_new_partition = true;
	}
	else if (IsA(statement, CreateTrigStmt) &&
			 ((CreateTrigStmt *) statement)->isconstraint)
	{
		effects.table = ((CreateTrigStmt *) statement)->relation;
		effects.lock = ShareRowExclusiveLock;
		effects.switched_triggers =
			list_make1(((CreateTrigStmt *) statement)->trigname);
		effects.enables_triggers = true;
	}
	return effects;
}

/*
 * Waits for the key's writers, and keeps them out.  Those that go through the
 * root stop there, before they hold a partition that the command needs.
 */
static void
lock_out_writers(Oid root, Oid index, LOCKMODE root_mode)
{
	restore_lock_tree(root, false);
	LockRelationOid(root, Max(root_mode, ShareRowExclusiveLock));
	LockRelationOid(index, UNIQUE_DDL_LOCK);
}

/* True if the index reads one of these columns, be it only for INCLUDE. */
static bool
reads_any(Oid index, List *column_names)
{
	Oid root = IndexGetRelation(index, true);
	ListCell *cell;

	foreach (cell, column_names != NIL
					   ? catalog_dependencies(RelationRelationId, index)
					   : NIL)
	{
		Form_pg_depend link = catalog_form(lfirst(cell));

		if (link->refclassid == RelationRelationId && link->refobjid == root &&
			link->refobjsubid > 0 &&
			list_member(column_names,
						makeString(get_attname(
							root, (AttrNumber) link->refobjsubid, false))))
			return true;
	}
	return false;
}

/* True if the command creates, enables or disables this key's trigger. */
static bool
switches_trigger(Oid table, Oid index, const Effects *effects)
{
	const UniqueDef *unique = unique_def_find(table, index);
	ListCell *cell;

	foreach (cell, unique != NULL ? effects->switched_triggers : NIL)
	{
		const char *name = lfirst(cell);

		if (name == NULL ||
			get_trigger_oid(table, name, true) == unique->trigger)
			return true;
	}
	return false;
}

/*
 * True if rows will have to be checked, after this command or after the ENABLE
 * TRIGGER that is to follow it.  To lock only then could deadlock with a writer
 * who has met one of those rows.
 */
static bool
needs_writers_out(Oid table, Oid root, Oid index, const Effects *effects)
{
	if (effects->added != NULL || reads_any(index, effects->rewritten_columns))
		return true;

	/* To switch the root's triggers, the command locks every partition itself.
	 */
	if (table == root || !switches_trigger(table, index, effects))
		return false;
	return effects->disables_triggers ||
		   unique_def_unchecked_tables(table, index) != NIL;
}

/*
 * If the table has a unique key, takes the command's own lock on it, and before
 * that any that keep writers out.  Returns its keys, which cannot change now.
 */
static List *
lock_keys(Oid table, const Effects *effects)
{
	List *uniques = unique_def_list(table);
	ListCell *cell;

	if (uniques == NIL)
		return NIL;
	foreach (cell, uniques)
	{
		Oid index = ((UniqueDef *) lfirst(cell))->index;
		Oid root = IndexGetRelation(index, true);

		if (OidIsValid(root) && needs_writers_out(table, root, index, effects))
			lock_out_writers(root, index,
							 table == root ? effects->lock : NoLock);
	}
	LockRelationOid(table, effects->lock);
	return unique_def_list(table);
}

/* Notes the state of one key of a locked table. */
static Before *
prepare_key(const UniqueDef *unique, const Effects *effects)
{
	Before *before = palloc0(sizeof(Before));
	Oid table = unique->table;
	Oid index = unique->index;

	before->index = index;
	before->root = IndexGetRelation(index, false);
	before->index_name = get_rel_name(index);
	if (effects->enables_triggers && switches_trigger(table, index, effects))
	{
		/* The command's own locks, which wait for any DISABLE TRIGGER */
		if (effects->table->inh)
			find_all_inheritors(table, ShareRowExclusiveLock, NULL);
		before->enabled_on = table;
		before->unchecked = unique_def_unchecked_tables(table, index);
	}

	/* The command is going to drop the index, which the trigger would prevent.
	 */
	before->was_dropped =
		table == before->root && reads_any(index, effects->rewritten_columns);
	if (before->was_dropped)
		unique_def_drop(unique);
	return before;
}

static Before *
copy_before(const Before *before)
{
	Before *copy = palloc(sizeof(Before));

	*copy = *before;
	copy->index_name = pstrdup(before->index_name);
	copy->unchecked = list_copy(before->unchecked);
	return copy;
}

static const Before *
find_before(List *keys, Oid index)
{
	ListCell *cell;

	foreach (cell, keys)
	{
		if (((Before *) lfirst(cell))->index == index)
			return lfirst(cell);
	}
	return NULL;
}

static void
forget_commands(void *unused)
{
	commands = NIL;
}

/* Call at ddl_command_start. */
void
enforce_command_start(Node *statement)
{
	Effects effects = effects_of(statement);
	MemoryContext caller;
	Command *command;
	Oid table;
	ListCell *cell;

	if (IsA(statement, DropStmt))
		drop_guard_check((DropStmt *) statement);
	if (effects.table == NULL || effects.is_new_partition)
		return;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	if (commands == NIL)
	{
		MemoryContextCallback *callback =
			palloc0(sizeof(MemoryContextCallback));

		callback->func = forget_commands;
		MemoryContextRegisterResetCallback(TopTransactionContext, callback);
	}
	command = palloc0(sizeof(Command));
	command->statement = statement;
	commands = lcons(command, commands);
	MemoryContextSwitchTo(caller);

	/* The command has not checked privileges yet. */
	table = RangeVarGetRelid(effects.table, NoLock, true);
	if (!OidIsValid(table) || !role_owns(GetUserId(), table))
		return;
	foreach (cell, lock_keys(table, &effects))
	{
		const Before *before = prepare_key(lfirst(cell), &effects);

		MemoryContextSwitchTo(TopTransactionContext);
		command->keys = lappend(command->keys, copy_before(before));
		MemoryContextSwitchTo(caller);
	}
}

/*
 * Makes the trigger ALWAYS wherever it is enabled, on a table and its
 * partitions. Returns those of "unchecked" on which it is, since their rows
 * must be checked.
 */
static List *
switch_on(Oid table, Oid index, List *unchecked)
{
	List *still_off = NIL;
	ListCell *cell;

	foreach (cell, unique_def_unchecked_tables(table, index))
	{
		const UniqueDef *unique = unique_def_find(lfirst_oid(cell), index);

		if (unique != NULL && !unique->is_disabled &&
			relation_is_locked(unique->table, ShareRowExclusiveLock))
			unique_def_enable(unique);
		else
			still_off = lappend_oid(still_off, lfirst_oid(cell));
	}
	return list_difference_oid(unchecked, still_off);
}

/* Checks the rows that a command on a locked table has left unchecked. */
static void
finish_key(Oid table, Oid index, const Effects *effects, const Before *before)
{
	List *tables = NIL;

	/*
	 * All rows are unchecked if the key is new, or if a rename has given the
	 * table's name to another table since the command started.
	 */
	if (effects->enables_triggers && switches_trigger(table, index, effects))
		tables =
			switch_on(table, index,
					  before != NULL && before->enabled_on == table
						  ? before->unchecked
						  : find_all_inheritors(table, AccessShareLock, NULL));
	if (reads_any(index, effects->rewritten_columns))
		tables = find_all_inheritors(table, NoLock, NULL);
	if (effects->added != NULL)
		tables = find_all_inheritors(
			RangeVarGetRelid(effects->added, AccessShareLock, false),
			AccessShareLock, NULL);
	if (tables == NIL)
		return;
	lock_out_writers(IndexGetRelation(index, false), index, NoLock);
	validate_unique(index, tables);
}

/*
 * Checks all rows if ALTER INDEX ... ATTACH PARTITION has made a unique key's
 * index valid.  Until then a restore's rows go unchecked.  We do not lock the
 * table against writers, which could deadlock with the restore's other jobs.
 */
static void
finish_index(Oid parent)
{
	ListCell *cell;

	foreach (cell, lcons_oid(parent, get_partition_ancestors(parent)))
	{
		Oid index = lfirst_oid(cell);

		if (!get_index_isvalid(index) ||
			unique_def_find(IndexGetRelation(index, false), index) == NULL)
			continue;
		LockRelationOid(index, UNIQUE_DDL_LOCK);
		restore_wait_for_loads(index);
		validate_unique(index, NIL);
	}
}

/*
 * Raises an error if another trigger names the same index.  We follow only one
 * trigger for each key, so enabling a second would check no rows.
 */
static void
check_only_trigger(const UniqueDef *unique)
{
	if (unique_def_find(unique->table, unique->index)->trigger !=
		unique->trigger)
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg("unique constraint \"%s\" already has a trigger",
					   get_rel_name(unique->index)));
}

/* Removes and returns what enforce_command_start() has noted. */
static List *
pop_keys(const Node *statement)
{
	ListCell *cell;

	foreach (cell, commands)
	{
		Command *command = lfirst(cell);

		if (command->statement == statement)
		{
			command->statement = NULL;
			return command->keys;
		}
	}
	return NIL;
}

/* Call at ddl_command_end. */
void
enforce_command_end(Node *statement)
{
	Effects effects = effects_of(statement);
	List *keys = pop_keys(statement);
	Oid table = effects.table != NULL
					? RangeVarGetRelid(effects.table, NoLock, true)
					: InvalidOid;
	ListCell *cell;

	if (effects.added != NULL &&
		get_rel_relkind(table) == RELKIND_PARTITIONED_INDEX)
		finish_index(table);
	foreach (cell, OidIsValid(table) ? unique_def_list(table) : NIL)
	{
		const UniqueDef *unique = lfirst(cell);
		Oid index = unique->index;

		if (IsA(statement, CreateTrigStmt))
			check_only_trigger(unique);
		if (effects.is_new_partition)
			validate_access_method(index, table);
		else
			finish_key(table, index, &effects, find_before(keys, index));
	}
	foreach (cell, keys)
	{
		const Before *before = lfirst(cell);
		Oid index = before->was_dropped
						? get_relname_relid(before->index_name,
											get_rel_namespace(before->root))
						: before->index;

		if (before->was_dropped && OidIsValid(index))
			enforce_unique(index);
		else if (unique_def_find(before->root, index) == NULL)
			drop_guard_refuse(before->root, before->index_name);
	}
}

/* Checks all rows of a unique key again. */
void
enforce_recheck(Oid index)
{
	lock_out_writers(IndexGetRelation(index, false), index, NoLock);
	validate_unique(index, NIL);
}

/*
 * Makes a partitioned index's key unique, if it is not, and checks the rows
 * that no trigger has.  The caller holds ShareRowExclusiveLock on the table.
 */
void
enforce_unique(Oid index)
{
	Oid root = IndexGetRelation(index, false);
	List *unchecked;
	ListCell *cell;

	lock_out_writers(root, index, NoLock);
	if (unique_def_find(root, index) == NULL)
	{
		unique_def_create(root, index);
		validate_unique(index, NIL);
		return;
	}

	unchecked = unique_def_unchecked_tables(root, index);
	foreach (cell, unchecked)
	{
		const UniqueDef *unique;

		LockRelationOid(lfirst_oid(cell), ShareRowExclusiveLock);
		if ((unique = unique_def_find(lfirst_oid(cell), index)) == NULL)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"partition \"%s\" lacks the trigger of unique constraint \"%s\"",
					get_rel_name(lfirst_oid(cell)), get_rel_name(index)),
				errhint("Call username_bloom.drop_unique() first."));
		unique_def_enable(unique);
	}
	if (unchecked != NIL)
		validate_unique(index, unchecked);
}
