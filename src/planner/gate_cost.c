/*
 * gate_cost.c
 *		Telling the planner what a gated scan costs.
 *
 * The inner scan of a nested loop costs next to nothing for a key that its gate
 * rules out.  If a sample shows that most keys will be, we lower the path's
 * cost, and it may then beat a hash join that reads the whole table.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/restrictinfo.h"

#include "planner/gate_cost.h"
#include "scan/gate_filter.h"
#include "planner/gate_plan.h"
#include "planner/gate_scan.h"
#include "planner/key_sample.h"

/*
 * If more keys pass, the index searches take about as long as a hash join, and
 * an error in the sample would cost more than a discount could gain.
 */
#define MAX_PASSING_SHARE 0.25

/* A result of key_sample_passing_share(), kept for the other partitions */
typedef struct Estimate
{
	PlannerInfo *root;
	Oid filter_index;
	List *values;
	double share;
} Estimate;

/* The filters of a table, and of the partitioned tables that it was found in */
static List *
filters_of(PlannerInfo *root, Index varno)
{
	const RangeTblEntry *entry = root->simple_rte_array[varno];
	const AppendRelInfo *link =
		root->append_rel_array != NULL ? root->append_rel_array[varno] : NULL;

	if (entry->rtekind != RTE_RELATION)
		return NIL;
	return list_concat_copy(gate_plan_filters(entry->relid),
							link != NULL ? filters_of(root, link->parent_relid)
										 : NIL);
}

/* An index condition as a plan has it, with the index's column on the left */
static Node *
plan_condition(Expr *condition, int index_column)
{
	Node *copy = copyObjectImpl(condition);
	Var *column = makeVar(INDEX_VAR, (AttrNumber) (index_column + 1),
						  InvalidOid, -1, InvalidOid, 0);

	if (IsA(copy, OpExpr))
		linitial(((OpExpr *) copy)->args) = column;
	else if (IsA(copy, ScalarArrayOpExpr))
		linitial(((ScalarArrayOpExpr *) copy)->args) = column;
	else if (IsA(copy, NullTest))
		((NullTest *) copy)->arg = (Expr *) column;
	return copy;
}

/* Finds the gate that the path's scan would get. */
static bool
find_gate(IndexPath *path, List *filters, Gate *gate)
{
	RelOptInfo *rel = path->path.parent;
	List *conditions = NIL;
	List *originals = NIL;
	GateScan scan = {
		.varno = rel->relid,
		.index = path->indexinfo->indexoid,
		.conditions = &conditions,
		.originals = &originals,
	};
	ListCell *cell;

	foreach (cell, path->indexclauses)
	{
		const IndexClause *clause = lfirst(cell);
		ListCell *part;

		foreach (part, extract_actual_clauses(clause->indexquals, false))
		{
			originals = lappend(originals, lfirst(part));
			conditions = lappend(
				conditions, plan_condition(lfirst(part), clause->indexcol));
		}
	}
	return gate_scan_choose(&scan, filters, DEBUG5, gate);
}

static double
passing_share(PlannerInfo *root, IndexPath *path, List *filters,
			  List **estimates)
{
	GateFilter filter = {0};
	List *values = NIL;
	Estimate *estimate;
	ListCell *cell;
	Gate gate;

	if (!find_gate(path, filters, &gate) ||
		gate.bindings[gate.gated_column].is_array ||
		gate_filter_open(&filter, gate.def->index, path->indexinfo->indexoid) !=
			NULL ||
		!ActiveSnapshotSet() || !verdict_is_available(&filter.scope))
		return 1;
	for (int i = 0; i < gate.def->layout.column_count; i++)
		values = lappend(values, gate.bindings[i].value);

	foreach (cell, *estimates)
	{
		estimate = lfirst(cell);
		if (estimate->root == root &&
			estimate->filter_index == gate.def->index &&
			equal(estimate->values, values))
			return estimate->share;
	}
	estimate = palloc(sizeof(Estimate));
	*estimate =
		(Estimate){root, gate.def->index, values,
				   key_sample_passing_share(root, &filter.scope, values)};
	*estimates = lappend(*estimates, estimate);
	return estimate->share;
}

/* A copy of the path that searches the index for only a share of its keys */
static Path *
discounted(const IndexPath *path, double share)
{
	Path *copy = memcpy(palloc(sizeof(IndexPath)), path, sizeof(IndexPath));
	Cost asking = 2 * cpu_operator_cost;

	copy->startup_cost = asking + share * copy->startup_cost;
	copy->total_cost = asking + share * copy->total_cost;
	return copy;
}

/*
 * Lowers the costs of a table's parameterized index paths.  *estimates starts
 * as NIL for each statement.  The caller holds the cache.
 */
void
gate_cost_adjust_paths(PlannerInfo *root, RelOptInfo *rel, List **estimates)
{
	List *cheaper = NIL;
	ListCell *cell;

	if (root->simple_rte_array[rel->relid]->rellockmode != AccessShareLock)
		return;
	foreach (cell, rel->pathlist)
	{
		IndexPath *path = lfirst(cell);
		List *filters;
		double share;

		if (!IsA(path, IndexPath) || path->path.param_info == NULL ||
			!key_sample_is_worthwhile(root, PATH_REQ_OUTER(&path->path)))
			continue;
		if ((filters = filters_of(root, rel->relid)) == NIL ||
			!OidIsValid(gate_plan_function()))
			return;
		share = passing_share(root, path, filters, estimates);
		if (share < MAX_PASSING_SHARE)
			cheaper = lappend(cheaper, discounted(path, share));
	}
	foreach (cell, cheaper)
		add_path(rel, lfirst(cell));
}
