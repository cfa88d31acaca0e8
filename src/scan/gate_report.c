/*
 * gate_report.c
 *		What EXPLAIN ANALYZE shows of a scan's filter.
 *
 * Before PostgreSQL 18, only a custom scan can add to EXPLAIN's output.  So an
 * instrumented scan gets one as its child, in the executor's tree alone.  The
 * counts are kept in that node's instrumentation, which PostgreSQL collects
 * from parallel workers.
 */
#include "postgres.h"

#include "nodes/extensible.h"

#include "base/compat.h"
#include "scan/gate_report.h"

#define keys_asked ntuples2
#define keys_lacking nfiltered1

/* Counts one start of the scan.  The node's "rows" are the keys that passed. */
void
gate_report_add(GateReport *report, int keys, int asked, int lacking)
{
	NodeInstrumentation *counts = report->node.ss.ps.instrument;

	counts->nloops++;
	counts->ntuples += keys - lacking;
	counts->keys_asked += asked;
	counts->keys_lacking += lacking;
}

/* Shows a filter's counts, and any objection to using it. */
void
gate_report_explain(ExplainState *explain, int64 asked, int64 lacking,
					const char *objection)
{
	ExplainPropertyInteger("Keys Asked", NULL, asked, explain);
	ExplainPropertyInteger("Keys Ruled Out", NULL, lacking, explain);
	if (objection != NULL)
		ExplainPropertyText("Not Used", objection, explain);
}

static void
explain_report(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	const GateReport *report = (GateReport *) node;
	const NodeInstrumentation *counts = node->ss.ps.instrument;

	if (report->is_gated)
		gate_report_explain(explain, (int64) counts->keys_asked,
							(int64) counts->keys_lacking, report->objection);
	else
		ExplainPropertyText("Not Used", report->objection, explain);
}

static const CustomScanMethods plan_methods = {.CustomName = "Bloom Filter"};
static const CustomExecMethods exec_methods = {
	.CustomName = "Bloom Filter",
	.ExplainCustomScan = explain_report,
};

/*
 * Gives an instrumented scan a report, in the current memory context.  A
 * parallel worker may do so only where its leader has.
 */
GateReport *
gate_report_attach(PlanState *scan, bool is_gated)
{
	GateReport *report = palloc0(sizeof(GateReport));
	PlanState *state = &report->node.ss.ps;
	CustomScan *plan = makeNode(CustomScan);

	Assert(scan->instrument != NULL && outerPlanState(scan) == NULL);

	/* The planner's numbers are not negative. */
	plan->scan.plan.plan_node_id = -1 - scan->plan->plan_node_id;
	plan->methods = &plan_methods;

	NodeSetTag(state, T_CustomScanState);
	state->plan = &plan->scan.plan;
	state->state = scan->state;
	state->instrument = InstrAllocNode(scan->state->es_instrument, false);
	report->node.methods = &exec_methods;
	report->is_gated = is_gated;
	outerPlanState(scan) = state;
	return report;
}
