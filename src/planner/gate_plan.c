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
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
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

/*
 * Returns the OID of username_bloom.gate(), or InvalidOid if no plan may have a
 * gate.
 */
Oid
gate_plan_function(void)
{
	Oid function = *(Oid *) cache_fetch(load_function, InvalidOid, InvalidOid);

	function_was_missed |= !OidIsValid(function);
	return function;
}

/*
 * Returns a CachedFilter for each filter that is attached to a locked table.
 * It costs little for most tables that have none.  The caller holds the cache.
 */
List *
gate_plan_filters(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	const TriggerDesc *triggers = table->trigdesc;
	bool has_when_clause = false;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
		has_when_clause |= triggers->triggers[i].tgqual != NULL;
	table_close(table, NoLock);
	return has_when_clause ? cached_filters_of(relid) : NIL;
}

/*
 * The filters that may cover the rows of a scan's table.  A partition can use
 * the filter of a table above it only if the statement names that table, and so
 * has locked it.
 */
static List *
filters_for(Walk *walk, Oid table)
{
	List *own = gate_plan_filters(table);
	ListCell *cell;

	if (!walk->has_root_filters)
	{
		foreach (cell, walk->statement->rtable)
		{
			RangeTblEntry *entry = lfirst(cell);

			if (entry->rtekind == RTE_RELATION &&
				entry->relkind == RELKIND_PARTITIONED_TABLE)
				walk->root_filters = list_concat_unique_ptr(
					walk->root_filters, gate_plan_filters(entry->relid));
		}
		walk->has_root_filters = true;
	}
	return walk->root_filters != NIL && get_rel_relispartition(table)
			   ? list_concat_copy(own, walk->root_filters)
			   : own;
}

/*
 * Describes a scan.  "heap_conditions" are those of the bitmap heap scan that
 * it belongs to, if any.  A sequential scan has no index.
 */
static GateScan
describe_scan(Plan *plan, List *heap_conditions)
{
	Index varno = ((Scan *) plan)->scanrelid;

	if (IsA(plan, IndexScan))
	{
		IndexScan *node = (IndexScan *) plan;

		return (GateScan){varno, node->indexid, &node->indexqual,
						  &node->indexqualorig, plan->qual};
	}
	if (IsA(plan, IndexOnlyScan))
	{
		IndexOnlyScan *node = (IndexOnlyScan *) plan;

		return (GateScan){varno, node->indexid, &node->indexqual, NULL, NIL};
	}
	if (IsA(plan, BitmapIndexScan))
	{
		BitmapIndexScan *node = (BitmapIndexScan *) plan;

		return (GateScan){varno, node->indexid, &node->indexqual,
						  &node->indexqualorig, heap_conditions};
	}
	return (GateScan){varno, InvalidOid, NULL, NULL, plan->qual};
}

/* Returns why no filter at all can gate the scan, or NULL. */
static const char *
check_scan(const Plan *plan, const RangeTblEntry *entry)
{
	if (IsA(plan, SeqScan))
		return "The planner chose a sequential scan.";
	if (entry->rellockmode != AccessShareLock)
		return "The statement locks or changes the rows that it finds.";
	if (plan->parallel_aware)
		return "The processes of a parallel scan must agree on its keys.";
	if (!OidIsValid(gate_plan_function()))
		return "The extension is older than version 1.1.0, or PUBLIC may not execute username_bloom.gate().";
	return NULL;
}

/* True if the expression calls the function. */
static bool
calls_function(Node *node, void *function)
{
	if (node == NULL)
		return false;
	return (IsA(node, FuncExpr) &&
			((FuncExpr *) node)->funcid == *(Oid *) function) ||
		   expression_tree_walker(node, calls_function, function);
}

static void
visit_scan(Walk *walk, Plan *plan, List *heap_conditions)
{
	GateScan scan = describe_scan(plan, heap_conditions);
	RangeTblEntry *entry = rt_fetch(scan.varno, walk->statement->rtable);
	const char *objection;
	List *filters;
	Oid function;
	Gate gate;

	if ((IsA(plan, SeqScan) && !message_level_is_interesting(DEBUG1)) ||
		(filters = filters_for(walk, entry->relid)) == NIL)
		return;
	if ((objection = check_scan(plan, entry)) != NULL)
	{
		ereport(DEBUG1,
				errmsg("a scan of table \"%s\" is not gated",
					   get_rel_name(entry->relid)),
				errdetail("%s", objection));
		return;
	}

	/* Another planner hook may return a plan that we have seen before. */
	function = gate_plan_function();
	if (!calls_function((Node *) *scan.conditions, &function) &&
		gate_scan_choose(&scan, filters, DEBUG1, &gate))
	{
		gate_scan_add(&scan, &gate, function);
		walk->function = function;
	}
}

static void visit_plan(Walk *walk, Plan *plan, List *heap_conditions);

static void
visit_plans(Walk *walk, List *plans, List *heap_conditions)
{
	ListCell *cell;

	foreach (cell, plans)
		visit_plan(walk, lfirst(cell), heap_conditions);
}

/* Visits a plan tree.  "heap_conditions" are as for describe_scan(). */
static void
visit_plan(Walk *walk, Plan *plan, List *heap_conditions)
{
	if (plan == NULL)
		return;
	check_stack_depth();

	switch (nodeTag(plan))
	{
		case T_SeqScan:
		case T_IndexScan:
		case T_IndexOnlyScan:
		case T_BitmapIndexScan:
			visit_scan(walk, plan, heap_conditions);
			break;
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

/* True if the scan searches by, or tests, a column of the filter's key. */
static bool
concerns_key(const GateScan *scan, Oid table, const IndexDef *def)
{
	List *conditions = scan->row_conditions;
	const GateMatch *match;
	ListCell *cell;

	if (OidIsValid(scan->index) && *scan->conditions != NIL &&
		(match = gate_match(scan->index, def->index)) != NULL &&
		match->mismatch == NULL)
		return true;
	if (scan->originals != NULL)
		conditions = list_concat_copy(conditions, *scan->originals);
	foreach (cell,
			 pull_var_clause((Node *) conditions, PVC_RECURSE_PLACEHOLDERS))
	{
		const Var *column = lfirst(cell);

		if (column->varno == (int) scan->varno && column->varattno > 0 &&
			index_def_reads_column(def,
								   get_attname(table, column->varattno, false)))
			return true;
	}
	return false;
}

/*
 * Says why a scan in a finished plan has no gate.  Returns NULL if it does not
 * concern the key of any filter.
 */
const char *
gate_plan_objection(PlannedStmt *statement, Plan *plan)
{
	Walk walk = {.statement = statement};
	GateScan scan = describe_scan(plan, NIL);
	RangeTblEntry *entry = rt_fetch(scan.varno, statement->rtable);
	const char *objection = NULL;
	List *concerned = NIL;
	int hold = cache_hold();
	ListCell *cell;
	Gate gate;

	foreach (cell, filters_for(&walk, entry->relid))
	{
		if (concerns_key(&scan, entry->relid,
						 ((CachedFilter *) lfirst(cell))->def))
			concerned = lappend(concerned, lfirst(cell));
	}
	if (concerned != NIL && (objection = check_scan(plan, entry)) == NULL &&
		!gate_scan_choose(&scan, concerned, DEBUG5, &gate))
		objection = gate.objection;
	if (objection != NULL)
		objection = pstrdup(objection);
	cache_release(hold);
	return objection;
}

/* Registers an invalidation callback.  Call once, when the library loads. */
void
gate_plan_init(void)
{
	CacheRegisterSyscacheCallback(PROCOID, function_changed, 0);
}
