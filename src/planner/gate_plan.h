/*
 * gate_plan.h
 *		Gating a plan's index scans.
 */
#ifndef GATE_PLAN_H
#define GATE_PLAN_H

#include "nodes/plannodes.h"

extern void gate_plan_init(void);
extern void gate_plan(PlannedStmt *statement);

#endif /* GATE_PLAN_H */
