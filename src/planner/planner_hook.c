/*
 * planner_hook.c
 *		The hooks that run around and inside the planner, and that start a plan.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"

#include "base/backend_cache.h"
#include "base/compat.h"
#include "base/settings.h"
#include "planner/gate_cost.h"
#include "planner/gate_exec.h"
#include "planner/gate_plan.h"
#include "planner/plan_locks.h"
#include "planner/planner_hook.h"
#include "search/planned_query.h"
#include "shmem/registry.h"

/* What the hooks inside the planner know of the statement */
typedef struct Planning
{
	bool is_gated;
	List *estimates; /* for gate_cost.c */
} Planning;

/* Zeroed unless plan_statement() is running */
static Planning planning;

static planner_hook_type next_planner;
static set_rel_pathlist_hook_type next_pathlist_hook;
static ExecutorStart_hook_type next_start_hook;

static PlannedStmt *
plan_statement(Query *query, const char *source, int options,
			   ParamListInfo params EXPLAIN_STATE_PARAMETER)
{
	/* A lookup has asked the filter before it plans a query of its own. */
	bool is_gated = settings_gate_is_on() && registry_exists() &&
					!planned_query_is_source(source);
	PlanLocks locks = plan_locks_take(query, source);
	int allowed = locks.parallel_safe ? ~0 : ~CURSOR_OPT_PARALLEL_OK;
	Planning outer = planning;
	PlannedStmt *volatile plan = NULL;

	planning = (Planning){.is_gated = is_gated};
	PG_TRY();
	{
		plan = next_planner(query, source, options & allowed,
							params EXPLAIN_STATE_ARGUMENT);
	}
	PG_FINALLY();
	{
		planning = outer;
	}
	PG_END_TRY();

	plan_locks_record(&locks, plan);
	if (is_gated)
		gate_plan(plan);
	return plan;
}

static void
add_paths(PlannerInfo *root, RelOptInfo *rel, Index varno, RangeTblEntry *entry)
{
	if (planning.is_gated && entry->rtekind == RTE_RELATION &&
		rel->ppilist != NIL)
	{
		int hold = cache_hold();

		gate_cost_adjust_paths(root, rel, &planning.estimates);
		cache_release(hold);
	}
	if (next_pathlist_hook != NULL)
		next_pathlist_hook(root, rel, varno, entry);
}

static void
start_plan(QueryDesc *query, int flags)
{
	next_start_hook(query, flags);
	if (registry_exists())
		gate_exec_start(query);
}

/* Installs the hooks.  They need no shared memory. */
void
planner_hook_init(void)
{
	next_planner = planner_hook != NULL ? planner_hook : standard_planner;
	planner_hook = plan_statement;
	next_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_paths;
	next_start_hook = ExecutorStart_hook != NULL ? ExecutorStart_hook
												 : standard_ExecutorStart;
	ExecutorStart_hook = start_plan;
	gate_plan_init();
}
