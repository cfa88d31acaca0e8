/*
 * plan_locks.h
 *		Locking a lookup's table when its statement is planned.
 */
#ifndef PLAN_LOCKS_H
#define PLAN_LOCKS_H

#include "nodes/parsenodes.h"
#include "nodes/plannodes.h"

/* What the lookups in one statement need of its plan */
typedef struct PlanLocks
{
	List *tables;  /* OIDs */
	List *targets; /* OIDs of the tables and indexes that were passed */
	bool parallel_safe;
	int readers;	 /* its tables, and its functions that may run a query */
	List *arguments; /* of the call that is being looked at */
} PlanLocks;

extern PlanLocks plan_locks_take(Query *query, const char *source);
extern void plan_locks_record(const PlanLocks *locks, PlannedStmt *plan);

#endif /* PLAN_LOCKS_H */
