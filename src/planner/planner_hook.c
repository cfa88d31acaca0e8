/*
 * planner_hook.c
 *		The hooks that run around and inside the planner, and that start a plan.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"

#include "base/backend_cache.h"
#include "base/compat.h"
#include "base/settings.h"
#include "base/snapshot_notes.h"
#include "planner/gate_cost.h"
#include "scan/gate_exec.h"
#include "planner/gate_plan.h"
#include "planner/located_path.h"
#include "planner/plan_locks.h"
#include "planner/planner_hook.h"
#include "scan/located_scan.h"

#include "search/planned_query.h"
#include "shmem/registry.h"

/* What the hooks inside the planner know of the statement */
typedef struct Planning
{
	bool is_gated;
	bool is_located;
	List *estimates; /* for gate_cost.c */
	LocatedPlanning located;
} Planning;

/* Zeroed unless plan_statement() is running */
static Planning planning;

static planner_hook_type next_planner;
static build_simple_rel_hook_type next_rel_hook;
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

	/* A located scan serves neither FETCH BACKWARD nor WHERE CURRENT OF. */
	planning = (Planning){.is_gated = is_gated,
						  .is_located =
							  is_gated && (options & (CURSOR_OPT_FAST_PLAN |
													  CURSOR_OPT_SCROLL)) == 0,
						  .located.reads_one_table = locks.readers == 1};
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
consider_new_rel(NEW_REL_PARAMETERS)
{
	if (next_rel_hook != NULL)
		next_rel_hook(NEW_REL_ARGUMENTS);
	if (planning.is_located && rel->part_scheme != NULL)
	{
		int hold = cache_hold();

		located_path_consider_early(&planning.located, root, rel);
		cache_release(hold);
	}
}

static void
add_paths(PlannerInfo *root, RelOptInfo *rel, Index varno, RangeTblEntry *entry)
{
	if (planning.is_gated && entry->rtekind == RTE_RELATION)
	{
		int hold = cache_hold();

		if (entry->relkind != RELKIND_PARTITIONED_TABLE)
			gate_cost_adjust_paths(root, rel, &planning.estimates);
		else if (planning.is_located &&
				 !located_path_add(&planning.located, root, rel))
			located_path_add_for_joins(root, rel);
		cache_release(hold);
	}
	if (next_pathlist_hook != NULL)
		next_pathlist_hook(root, rel, varno, entry);
}

static void
start_plan(QueryDesc *query, int flags)
{
	next_start_hook(query, flags);
	/* A STABLE function's later statements share it, so it must not change now.
	 */
	snapshot_add_note(query->estate->es_snapshot, SNAPSHOT_WAS_USED);
	if (registry_exists())
		gate_exec_start(query, gate_plan_objection);
}

/* Installs the hooks.  They need no shared memory. */
void
planner_hook_init(void)
{
	next_planner = planner_hook != NULL ? planner_hook : standard_planner;
	planner_hook = plan_statement;
	next_rel_hook = build_simple_rel_hook;
	build_simple_rel_hook = consider_new_rel;
	next_pathlist_hook = set_rel_pathlist_hook;
	set_rel_pathlist_hook = add_paths;
	next_start_hook = ExecutorStart_hook != NULL ? ExecutorStart_hook
												 : standard_ExecutorStart;
	ExecutorStart_hook = start_plan;
	gate_plan_init();
	RegisterCustomScanMethods(&located_scan_methods);
}
