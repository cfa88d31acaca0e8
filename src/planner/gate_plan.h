/*
 * gate_plan.h
 *		Gating a plan's index scans.
 */
#ifndef GATE_PLAN_H
#define GATE_PLAN_H

#include "nodes/plannodes.h"

extern void gate_plan_init(void);
extern Oid gate_plan_function(void);
extern List *gate_plan_filters(Oid relid);
extern void gate_plan(PlannedStmt *statement);
extern const char *gate_plan_objection(PlannedStmt *statement, Plan *plan);

#endif /* GATE_PLAN_H */
