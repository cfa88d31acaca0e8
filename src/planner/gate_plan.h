/*
 * gate_plan.h
 *		The planner hook that gates a query's index scans.
 */
#ifndef GATE_PLAN_H
#define GATE_PLAN_H

extern void gate_plan_init(void);

#endif /* GATE_PLAN_H */
