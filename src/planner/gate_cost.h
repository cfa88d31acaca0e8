/*
 * gate_cost.h
 *		Telling the planner what a gated scan costs.
 */
#ifndef GATE_COST_H
#define GATE_COST_H

#include "nodes/pathnodes.h"

extern void gate_cost_adjust_paths(PlannerInfo *root, RelOptInfo *rel,
								   List **estimates);

#endif /* GATE_COST_H */
