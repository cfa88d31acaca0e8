/*
 * planner_hook.c
 *		The hook that runs around the planner.
 */
#include "postgres.h"

#include "optimizer/planner.h"

#include "base/compat.h"
#include "base/settings.h"
#include "planner/gate_plan.h"
#include "planner/plan_locks.h"
#include "planner/planner_hook.h"
#include "search/planned_query.h"
#include "shmem/registry.h"

static planner_hook_type next_planner;

static PlannedStmt *
plan_statement(Query *query, const char *source, int options,
			   ParamListInfo params EXPLAIN_STATE_PARAMETER)
{
	/* A lookup has asked the filter before it plans a query of its own. */
	bool is_gated = settings_gate_is_on() && registry_exists() &&
					!planned_query_is_source(source);
	PlanLocks locks = plan_locks_take(query, source);
	PlannedStmt *plan;

	if (!locks.parallel_safe)
		options &= ~CURSOR_OPT_PARALLEL_OK;
	plan = next_planner(query, source, options, params EXPLAIN_STATE_ARGUMENT);
	plan_locks_record(&locks, plan);
	if (is_gated)
		gate_plan(plan);
	return plan;
}

/* Installs the hook.  It needs no shared memory. */
void
planner_hook_init(void)
{
	next_planner = planner_hook != NULL ? planner_hook : standard_planner;
	planner_hook = plan_statement;
	gate_plan_init();
}
