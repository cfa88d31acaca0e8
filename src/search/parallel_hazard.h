/*
 * parallel_hazard.h
 *		What a parallel worker cannot read or run as its leader would.
 */
#ifndef PARALLEL_HAZARD_H
#define PARALLEL_HAZARD_H

#include "nodes/pg_list.h"

extern bool needs_leader(Oid table);
extern bool has_parallel_hazard(Node *node, void *context);
extern void parallel_require_safe(Oid table, List *queries);

#endif /* PARALLEL_HAZARD_H */
