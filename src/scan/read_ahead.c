/*
 * read_ahead.c
 *		Reading a nested loop's outer rows early, to prefetch the filter's bits.
 *
 * For a free key, most of a gated join's time is one cache miss in the filter.
 * So a node goes between the join and its outer side, in the executor's tree
 * alone.  It reads a few rows at a time into a queue, and tells the gate of
 * them.  The join may never ask for those rows, so reading them must have no
 * effect.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/extensible.h"
#include "utils/fmgroids.h"

#include "key/expr_calls.h"
#include "scan/gate_call.h"
#include "scan/read_ahead.h"

#define QUEUE_SIZE 16

/* A short join would not gain what it costs to make the queue's slots. */
#define ROWS_BEFORE_QUEUE 32

typedef struct ReadAhead
{
	CustomScanState node;
	CustomScan plan;
	FmgrInfo *gate;
	AttrNumber key_column; /* of the outer rows */

	int rows_read; /* counts up to ROWS_BEFORE_QUEUE */
	bool exhausted;
	int next;
	int queued;
	TupleTableSlot *queue[QUEUE_SIZE];
} ReadAhead;

/* Appends the next outer row to the queue.  Returns false if there is none. */
static inline bool
enqueue(ReadAhead *state)
{
	PlanState *outer = outerPlanState(state);
	TupleTableSlot *row = ExecProcNode(outer);
	TupleTableSlot **copy = &state->queue[state->queued];

	if (TupIsNull(row))
		return false;
	if (unlikely(*copy == NULL))
	{
		MemoryContext caller =
			MemoryContextSwitchTo(outer->state->es_query_cxt);

		*copy = ExecInitExtraTupleSlot(outer->state, ExecGetResultType(outer),
									   row->tts_ops);
		MemoryContextSwitchTo(caller);
	}
	ExecCopySlot(*copy, row);
	slot_getsomeattrs(*copy, state->key_column);
	state->queued++;
	return true;
}

/* The prefetches come together, so that their TLB misses overlap too. */
static void
fill_queue(ReadAhead *state)
{
	int column = state->key_column - 1;

	state->next = state->queued = 0;
	while (state->queued < QUEUE_SIZE && !state->exhausted)
		state->exhausted = !enqueue(state);

	/* Reading a page can process invalidations. */
	if (!gate_call_wants_prefetch(state->gate))
		return;
	for (int i = 0; i < state->queued; i++)
	{
		if (!state->queue[i]->tts_isnull[column])
			gate_call_prefetch(state->gate,
							   state->queue[i]->tts_values[column]);
	}
}

static TupleTableSlot *
next_row(PlanState *node)
{
	ReadAhead *state = (ReadAhead *) node;

	if (state->rows_read < ROWS_BEFORE_QUEUE)
		state->rows_read++;
	else if (state->next == state->queued &&
			 gate_call_wants_prefetch(state->gate))
		fill_queue(state);

	if (state->next < state->queued)
		return state->queue[state->next++];
	return state->exhausted ? NULL : ExecProcNode(outerPlanState(node));
}

static void
rescan(CustomScanState *node)
{
	ReadAhead *state = (ReadAhead *) node;

	state->exhausted = false;
	state->next = state->queued = 0;
	if (outerPlanState(node)->chgParam == NULL)
		ExecReScan(outerPlanState(node));
}

static void
end(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

static const CustomScanMethods plan_methods = {.CustomName = "Read Ahead"};
static const CustomExecMethods exec_methods = {
	.CustomName = "Read Ahead",
	.EndCustomScan = end,
	.ReScanCustomScan = rescan,
};

static bool
output_may_have_effect(const Plan *plan)
{
	ListCell *cell;

	foreach (cell, plan->targetlist)
	{
		Node *value = (Node *) lfirst_node(TargetEntry, cell)->expr;

		if (IsA(value, FuncExpr) &&
			((FuncExpr *) value)->funcid == F_UNNEST_ANYARRAY)
			value = (Node *) ((FuncExpr *) value)->args;
		if (expr_may_have_effect(value))
			return true;
	}
	return false;
}

/*
 * True if, once the plan has returned a row, nobody can tell whether it was
 * asked for more.  A function scan and a sort do all their work for the first.
 */
static bool
may_be_read_early(const Plan *plan)
{
	if (IsA(plan, Result) && outerPlan(plan) == NULL)
		return true;
	if (expr_may_have_effect((Node *) plan->qual) ||
		output_may_have_effect(plan))
		return false;
	if (IsA(plan, SubqueryScan))
		return may_be_read_early(((SubqueryScan *) plan)->subplan);
	if (IsA(plan, ProjectSet))
		return may_be_read_early(outerPlan(plan));
	return IsA(plan, SeqScan) || IsA(plan, FunctionScan) || IsA(plan, Sort);
}

/* The outer column that is the gate's value, or InvalidAttrNumber */
static AttrNumber
find_key_column(const NestLoop *join, const FuncExpr *gate)
{
	const Node *value =
		without_relabeling(list_nth(gate->args, GATE_ARG_VALUE));
	ListCell *cell;

	if (!IsA(value, Param) || ((Param *) value)->paramkind != PARAM_EXEC)
		return InvalidAttrNumber;
	foreach (cell, join->nestParams)
	{
		const NestLoopParam *param = lfirst(cell);

		if (param->paramno == ((Param *) value)->paramid)
			return param->paramval->varattno;
	}
	return InvalidAttrNumber;
}

/*
 * Has a join read ahead for the gate of its inner scan, if it may.  The
 * executor has been started, without instrumentation.
 */
void
read_ahead_install(NestLoopState *join, FmgrInfo *gate)
{
	PlanState *outer = outerPlanState(join);
	AttrNumber key_column = find_key_column(
		castNode(NestLoop, join->js.ps.plan), (FuncExpr *) gate->fn_expr);
	ReadAhead *state;
	PlanState *node;

	Assert(outer->instrument == NULL);
	if (key_column == InvalidAttrNumber || !may_be_read_early(outer->plan))
		return;

	state = palloc0(sizeof(ReadAhead));
	state->gate = gate;
	state->key_column = key_column;
	NodeSetTag(&state->plan, T_CustomScan);
	state->plan.scan.plan.allParam = outer->plan->allParam;
	state->plan.methods = &plan_methods;

	node = &state->node.ss.ps;
	NodeSetTag(node, T_CustomScanState);
	state->node.methods = &exec_methods;
	node->plan = &state->plan.scan.plan;
	node->state = outer->state;
	ExecSetExecProcNode(node, next_row);

	/* We use neither, but before PostgreSQL 17 both are cleared at the end. */
	node->ps_ResultTupleSlot = state->node.ss.ss_ScanTupleSlot =
		join->js.ps.ps_ResultTupleSlot;

	outerPlanState(node) = outer;
	outerPlanState(join) = node;
}
