/*
 * gate_filter.h
 *		A table's filters, as the gate uses them.
 */
#ifndef GATE_FILTER_H
#define GATE_FILTER_H

#include "filter/cached_filter.h"

/* Belongs to the backend's cache */
typedef struct GateFilter
{
	const IndexDef *def; /* not compiled: the gate evaluates no expression */
	CachedFilter cached;
	bool has_row_security; /* for some roles, at least */
	bool hashing_may_run_query;
} GateFilter;

extern List *gate_filter_list(Oid table);
extern GateFilter *gate_filter_find(Oid table, Oid index);

#endif /* GATE_FILTER_H */
