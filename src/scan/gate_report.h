/*
 * gate_report.h
 *		What EXPLAIN ANALYZE shows of a scan's filter.
 */
#ifndef GATE_REPORT_H
#define GATE_REPORT_H

#include "commands/explain.h"
#include "nodes/execnodes.h"

/* A node that EXPLAIN shows below a scan, and that is never executed */
typedef struct GateReport
{
	CustomScanState node;
	bool is_gated;
	const char *objection; /* why the filter is not used, or NULL */
} GateReport;

extern GateReport *gate_report_attach(PlanState *scan, bool is_gated);
extern void gate_report_add(GateReport *report, int keys, int asked,
							int lacking);
extern void gate_report_explain(struct ExplainState *explain, int64 asked,
								int64 lacking, const char *objection);

#endif /* GATE_REPORT_H */
