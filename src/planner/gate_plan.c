/*
 * gate_plan.c
 *		Gating a plan's index scans.
 *
 * This runs on the finished plan and changes only index conditions, so the plan
 * keeps its shape, its locks and its privilege checks.  A scan is gated in any
 * state of its filter, since a cached plan outlasts that state.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "parser/parsetree.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "base/backend_cache.h"
#include "filter/cached_filter.h"
#include "metadata/trigger_def.h"
#include "planner/gate_plan.h"
#include "planner/gate_scan.h"

typedef struct Walk
{
	PlannedStmt *statement;
	Oid function; /* username_bloom.gate(), once a scan is gated */

	/* The filters of the statement's partitioned tables, once needed */
	bool has_root_filters;
	List *root_filters;
} Walk;

/*
 * A scan was left ungated only because username_bloom.gate() was unavailable.
 */
static bool function_was_missed;

/*
 * A plan cannot depend on a function that does not exist.  So after a miss, any
 * change to a function has the cached plans made again.
 */
static void
function_changed(Datum arg, int cache, uint32 hash)
{
	if (function_was_missed)
		ResetPlanCache();
	function_was_missed = false;
}

/*
 * The CacheLoader for the OID of username_bloom.gate().  It is InvalidOid
 * unless every role may execute the function, since a plan can be run by any.
 */
static void *
load_function(Oid unused1, Oid unused2, List **relations)
{
	Oid *function = palloc(sizeof(Oid));

	*function = extension_function("gate", (Oid[]){ANYOID}, 1);
	if (OidIsValid(*function) &&
		(getExtensionOfObject(ProcedureRelationId, *function) !=
			 extension_oid() ||
		 function_aclcheck(*function, ACL_ID_PUBLIC, ACL_EXECUTE) !=
			 ACLCHECK_OK))
		*function = InvalidOid;
	return function;
}

/* False for most tables that have no filter, and at little cost. */
static bool
may_have_filter(Oid relid, bool *is_partition)
{
	Relation table = table_open(relid, NoLock);
	const TriggerDesc *triggers = table->trigdesc;
	bool found = false;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
		found |= triggers->triggers[i].tgqual != NULL;
	*is_partition = table->rd_rel->relispartition;
	table_close(table, NoLock);
	return found;
}

/*
 * A partition can use the filter of a table above it only if the statement
 * names that table, and so has locked it.
 */
static List *
root_filters(Walk *walk)
{
	ListCell *cell;

	if (walk->has_root_filters)
		return walk->root_filters;
	foreach (cell, walk->statement->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION &&
			entry->relkind == RELKIND_PARTITIONED_TABLE)
			walk->root_filters = list_concat_unique_ptr(
				walk->root_filters, cached_filters_of(entry->relid));
	}
	walk->has_root_filters = true;
	return walk->root_filters;
}

/* The filters that may cover the rows of a scan's table */
static List *
filters_for(Walk *walk, Oid table)
{
	bool is_partition;

	if (!may_have_filter(table, &is_partition))
		return NIL;
	return is_partition
			   ? list_concat_copy(cached_filters_of(table), root_filters(walk))
			   : cached_filters_of(table);
}

/* Visits a scan.  "index_scan" is NULL for a sequential one. */
static void
visit_scan(Walk *walk, const Scan *node, const GateScan *index_scan)
{
	RangeTblEntry *entry = rt_fetch(node->scanrelid, walk->statement->rtable);
	const char *reason = NULL;
	List *filters;
	Oid function;

	if (index_scan == NULL && !message_level_is_interesting(DEBUG1))
		return;
	if ((filters = filters_for(walk, entry->relid)) == NIL)
		return;
	function = *(Oid *) cache_fetch(load_function, InvalidOid, InvalidOid);

	if (index_scan == NULL)
		reason = "The planner chose a sequential scan.";
	else if (entry->rellockmode != AccessShareLock)
		reason = "The statement locks or changes the rows that it finds.";
	else if (node->plan.parallel_aware)
		reason = "The processes of a parallel scan must agree on its keys.";
	else if (!OidIsValid(function))
	{
		reason =
			"The extension is older than version 1.1.0, or PUBLIC may not execute username_bloom.gate().";
		function_was_missed = true;
	}
	else if (gate_scan(index_scan, filters, function))
		walk->function = function;

	if (reason != NULL)
		ereport(DEBUG1,
				errmsg("a scan of table \"%s\" is not gated",
					   get_rel_name(entry->relid)),
				errdetail("%s", reason));
}

static void visit_plan(Walk *walk, Plan *plan, List *heap_conditions);

static void
visit_plans(Walk *walk, List *plans, List *heap_conditions)
{
	ListCell *cell;

	foreach (cell, plans)
		visit_plan(walk, lfirst(cell), heap_conditions);
}

/*
 * Visits a plan tree.  "heap_conditions" are those of the bitmap heap scan that
 * it belongs to, if any.
 */
static void
visit_plan(Walk *walk, Plan *plan, List *heap_conditions)
{
	if (plan == NULL)
		return;
	check_stack_depth();

	switch (nodeTag(plan))
	{
		case T_SeqScan:
			visit_scan(walk, (Scan *) plan, NULL);
			break;
		case T_IndexScan:
		{
			IndexScan *node = (IndexScan *) plan;

			visit_scan(walk, &node->scan,
					   &(GateScan){node->scan.scanrelid, node->indexid,
								   &node->indexqual, &node->indexqualorig,
								   plan->qual});
			break;
		}
		case T_IndexOnlyScan:
		{
			IndexOnlyScan *node = (IndexOnlyScan *) plan;

			visit_scan(walk, &node->scan,
					   &(GateScan){node->scan.scanrelid, node->indexid,
								   &node->indexqual, NULL, NIL});
			break;
		}
		case T_BitmapIndexScan:
		{
			BitmapIndexScan *node = (BitmapIndexScan *) plan;

			visit_scan(walk, &node->scan,
					   &(GateScan){node->scan.scanrelid, node->indexid,
								   &node->indexqual, &node->indexqualorig,
								   heap_conditions});
			break;
		}
		case T_BitmapHeapScan:
			visit_plan(walk, outerPlan(plan), plan->qual);
			break;
		case T_BitmapAnd:
			visit_plans(walk, ((BitmapAnd *) plan)->bitmapplans,
						heap_conditions);
			break;
		case T_BitmapOr:
			visit_plans(walk, ((BitmapOr *) plan)->bitmapplans,
						heap_conditions);
			break;
		case T_Append:
			visit_plans(walk, ((Append *) plan)->appendplans, NIL);
			break;
		case T_MergeAppend:
			visit_plans(walk, ((MergeAppend *) plan)->mergeplans, NIL);
			break;
		case T_SubqueryScan:
			visit_plan(walk, ((SubqueryScan *) plan)->subplan, NIL);
			break;
		case T_CustomScan:
			/* Its provider may read the conditions of the scans below it. */
			break;
		default:
			visit_plan(walk, outerPlan(plan), NIL);
			visit_plan(walk, innerPlan(plan), NIL);
			break;
	}
}

/* Makes a cached plan be replaced if the function is changed or dropped. */
static void
depend_on_function(PlannedStmt *statement, Oid function)
{
	PlanInvalItem *item = makeNode(PlanInvalItem);

	item->cacheId = PROCOID;
	item->hashValue =
		GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(function));
	statement->invalItems = lappend(statement->invalItems, item);
}

/* Gates those of a finished plan's scans that a filter can answer for. */
void
gate_plan(PlannedStmt *statement)
{
	Walk walk = {.statement = statement};
	int hold = cache_hold();

	visit_plan(&walk, statement->planTree, NIL);
	visit_plans(&walk, statement->subplans, NIL);
	cache_release(hold);
	if (OidIsValid(walk.function))
		depend_on_function(statement, walk.function);
}

/* Registers an invalidation callback.  Call once, when the library loads. */
void
gate_plan_init(void)
{
	CacheRegisterSyscacheCallback(PROCOID, function_changed, 0);
}
