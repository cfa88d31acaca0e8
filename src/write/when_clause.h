/*
 * when_clause.h
 *		A fast path for the WHEN clause of a filter's trigger.
 */
#ifndef WHEN_CLAUSE_H
#define WHEN_CLAUSE_H

#include "nodes/execnodes.h"

extern void when_clause_install(EState *executor);
extern void when_clause_await_partition(PlanState *top);

#endif /* WHEN_CLAUSE_H */
