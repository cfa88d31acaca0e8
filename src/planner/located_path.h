/*
 * located_path.h
 *		Planning a search of only the partitions that may hold a key.
 */
#ifndef LOCATED_PATH_H
#define LOCATED_PATH_H

#include "nodes/pathnodes.h"

/* What is kept while one statement is planned */
typedef struct LocatedPlanning
{
	bool reads_one_table;
	List *unexpanded; /* starts as NIL */
} LocatedPlanning;

extern void located_path_consider_early(LocatedPlanning *planning,
										PlannerInfo *root, RelOptInfo *rel);
extern bool located_path_add(LocatedPlanning *planning, PlannerInfo *root,
							 RelOptInfo *rel);
extern void located_path_add_for_joins(PlannerInfo *root, RelOptInfo *rel);

#endif /* LOCATED_PATH_H */
