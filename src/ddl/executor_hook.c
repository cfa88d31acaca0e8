/*
 * executor_hook.c
 *		The hooks that run around each planned statement.
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "executor/executor.h"
#include "miscadmin.h"

#include "ddl/catalog_edit.h"
#include "ddl/executor_hook.h"
#include "write/row_counts.h"
#include "write/when_clause.h"

static ExecutorStart_hook_type next_start_hook;
static ExecutorFinish_hook_type next_finish_hook;

static void
start_executor(QueryDesc *query, int flags)
{
	next_start_hook(query, flags);
	when_clause_install(query->estate);
	when_clause_await_partition(query->planstate);
	row_counts_note_statement();

	/* A parallel worker sees this transaction's rows, but not its counts. */
	if (query->plannedstmt->parallelModeNeeded)
		row_counts_invalidate_filters();
}

static bool
has_on_conflict(const Plan *plan)
{
	return plan != NULL && IsA(plan, ModifyTable) &&
		   ((ModifyTable *) plan)->onConflictAction != ONCONFLICT_NONE;
}

static void
note_deletions(List *targets, bool on_conflict)
{
	ListCell *cell;

	foreach (cell, targets)
	{
		const ResultRelInfo *target = lfirst(cell);
		const TriggerDesc *triggers = target->ri_TrigDesc;

		for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
		{
			if (triggers->triggers[i].tgenabled == TRIGGER_FIRES_ALWAYS &&
				triggers->triggers[i].tgqual != NULL)
			{
				row_counts_note_deletions(
					RelationGetRelid(target->ri_RelationDesc), on_conflict);
				break;
			}
		}
	}
}

static void
finish_executor(QueryDesc *query)
{
	const EState *executor = query->estate;
	const PlannedStmt *statement = query->plannedstmt;
	bool on_conflict = has_on_conflict(statement->planTree);
	ListCell *cell;

	next_finish_hook(query);
	foreach (cell, statement->subplans)
		on_conflict |= has_on_conflict(lfirst(cell));
	if (on_conflict || statement->hasModifyingCTE ||
		statement->commandType != CMD_INSERT)
	{
		note_deletions(executor->es_opened_result_relations, on_conflict);
		note_deletions(executor->es_tuple_routing_result_relations,
					   on_conflict);
	}
	foreach (cell, executor->es_opened_result_relations)
		catalog_edit_follow(((ResultRelInfo *) lfirst(cell))->ri_RelationDesc);
}

/* Installs the hooks.  Call while the library is being preloaded. */
void
executor_hook_init(void)
{
	Assert(process_shared_preload_libraries_in_progress);
	next_start_hook = ExecutorStart_hook != NULL ? ExecutorStart_hook
												 : standard_ExecutorStart;
	ExecutorStart_hook = start_executor;
	next_finish_hook = ExecutorFinish_hook != NULL ? ExecutorFinish_hook
												   : standard_ExecutorFinish;
	ExecutorFinish_hook = finish_executor;
}
