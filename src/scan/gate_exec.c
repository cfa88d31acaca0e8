/*
 * gate_exec.c
 *		Preparing a statement's gated scans when its executor has started.
 *
 * A gate works without any of this.  Here a scan gets its report for EXPLAIN
 * ANALYZE, and a shortcut for a key that the gate has ruled out.  A join above
 * it is made to read ahead.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/skey.h"
#include "executor/execExpr.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"

#include "base/settings.h"
#include "scan/gate_call.h"
#include "scan/gate_exec.h"

#include "scan/read_ahead.h"

/* PostgreSQL's functions for the two nodes, which it does not export */
static ExecProcNodeMtd exec_index_scan;
static ExecProcNodeMtd exec_index_only_scan;

/*
 * Runs an index scan, unless one of its values is NULL.  The B-tree would find
 * no row either, but only after it has allocated and prepared a search.
 */
static inline TupleTableSlot *
exec_unless_null(PlanState *node, ExecProcNodeMtd exec,
				 const IndexRuntimeKeyInfo *keys, int count, bool keys_ready)
{
	if (!keys_ready)
		ExecReScan(node);
	for (int i = 0; i < count; i++)
	{
		int flags = keys[i].scan_key->sk_flags;

		if ((flags & (SK_ISNULL | SK_ROW_MEMBER)) == SK_ISNULL)
		{
			CHECK_FOR_INTERRUPTS();
			ExecClearTuple(((ScanState *) node)->ss_ScanTupleSlot);
			return NULL;
		}
	}
	return exec(node);
}

static TupleTableSlot *
exec_gated_index_scan(PlanState *node)
{
	const IndexScanState *scan = (IndexScanState *) node;

	return exec_unless_null(node, exec_index_scan, scan->iss_RuntimeKeys,
							scan->iss_NumRuntimeKeys,
							scan->iss_RuntimeKeysReady);
}

static TupleTableSlot *
exec_gated_index_only_scan(PlanState *node)
{
	const IndexOnlyScanState *scan = (IndexOnlyScanState *) node;

	return exec_unless_null(node, exec_index_only_scan, scan->ioss_RuntimeKeys,
							scan->ioss_NumRuntimeKeys,
							scan->ioss_RuntimeKeysReady);
}

/* Leaves the node alone if another library has replaced its function. */
static void
add_shortcut(PlanState *node, ExecProcNodeMtd *original,
			 ExecProcNodeMtd shortcut)
{
	if (*original == NULL)
		*original = node->ExecProcNodeReal;
	if (*original == node->ExecProcNodeReal)
		ExecSetExecProcNode(node, shortcut);
}

/* The gate among a scan's values, or NULL */
static FmgrInfo *
gate_among(const IndexRuntimeKeyInfo *keys, int count)
{
	for (int i = 0; i < count; i++)
	{
		const ExprState *value = keys[i].key_expr;
		FmgrInfo *function;

		if (!IsA(value->expr, FuncExpr))
			continue;

		/* The outermost call is the last step but for the one that returns. */
		function = value->steps[value->steps_len - 2].d.func.finfo;
		Assert(function->fn_expr == (Node *) value->expr);
		if (function->fn_addr == username_bloom_gate)
			return function;
	}
	return NULL;
}

/* The node's gate, or NULL */
static FmgrInfo *
find_gate(PlanState *node)
{
	if (IsA(node, IndexScanState))
		return gate_among(((IndexScanState *) node)->iss_RuntimeKeys,
						  ((IndexScanState *) node)->iss_NumRuntimeKeys);
	if (IsA(node, IndexOnlyScanState))
		return gate_among(((IndexOnlyScanState *) node)->ioss_RuntimeKeys,
						  ((IndexOnlyScanState *) node)->ioss_NumRuntimeKeys);
	if (IsA(node, BitmapIndexScanState))
		return gate_among(((BitmapIndexScanState *) node)->biss_RuntimeKeys,
						  ((BitmapIndexScanState *) node)->biss_NumRuntimeKeys);
	return NULL;
}

static void
add_report(PlanState *scan, FmgrInfo *gate, ObjectionFinder find_objection)
{
	PlannedStmt *statement = scan->state->es_plannedstmt;
	const char *objection;

	if (gate != NULL)
		gate_call_report_to(gate, gate_report_attach(scan, true),
							statement->parallelModeNeeded);
	else if (!IsParallelWorker() && settings_gate_is_on() &&
			 (objection = find_objection(statement, scan->plan)) != NULL)
		gate_report_attach(scan, false)->objection = objection;
}

/* Prepares a tree.  A subplan comes here once for each of its uses. */
static bool
prepare_node(PlanState *node, void *find_objection)
{
	FmgrInfo *gate = find_gate(node);

	planstate_tree_walker(node, prepare_node, find_objection);
	if (gate != NULL && IsA(node, IndexScanState))
		add_shortcut(node, &exec_index_scan, exec_gated_index_scan);
	if (gate != NULL && IsA(node, IndexOnlyScanState))
		add_shortcut(node, &exec_index_only_scan, exec_gated_index_only_scan);

	if (node->instrument != NULL)
	{
		if ((IsA(node, IndexScanState) || IsA(node, IndexOnlyScanState) ||
			 IsA(node, BitmapIndexScanState) || IsA(node, SeqScanState)) &&
			outerPlanState(node) == NULL)
			add_report(node, gate, *(ObjectionFinder *) find_objection);
	}
	else if (IsA(node, NestLoopState) &&
			 (gate = find_gate(innerPlanState(node))) != NULL)
		read_ahead_install((NestLoopState *) node, gate);
	return false;
}

/* Call after standard_ExecutorStart(). */
void
gate_exec_start(QueryDesc *query, ObjectionFinder find_objection)
{
	EState *executor = query->estate;
	MemoryContext caller;

	/* A plan with a gate depends on that function; a worker is not told so. */
	if ((executor->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY) != 0 ||
		(query->plannedstmt->invalItems == NIL &&
		 executor->es_instrument == 0 && !IsParallelWorker()))
		return;
	caller = MemoryContextSwitchTo(executor->es_query_cxt);
	gate_call_forget_last_key();
	prepare_node(query->planstate, (void *) &find_objection);
	MemoryContextSwitchTo(caller);
}
