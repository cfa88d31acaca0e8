/*
 * gate_scan.h
 *		Putting a gate in one index scan's conditions.
 */
#ifndef GATE_SCAN_H
#define GATE_SCAN_H

#include "key/index_def.h"
#include "scan/gate_match.h"

/* What the three kinds of index scan have in common */
typedef struct GateScan
{
	Index varno;
	Oid index;
	List **conditions; /* the node's indexqual */
	List **originals;  /* its indexqualorig; NULL in an index-only scan */

	/* What rows must also pass to be returned, as far as we can read it */
	List *row_conditions;
} GateScan;

/* The condition that gives one of the filter's key columns its value */
typedef struct Binding
{
	int place;	 /* in GateScan.conditions */
	Expr *value; /* NULL for IS NULL */
	bool is_array;
} Binding;

/* A way to gate a scan */
typedef struct Gate
{
	const IndexDef *def; /* of the filter's index */
	const GateMatch *match;
	const char *objection; /* why it will not do; then the rest is not set */
	Binding bindings[INDEX_MAX_KEYS];
	int gated_column; /* the one whose value the gate replaces */
} Gate;

extern bool gate_scan_choose(const GateScan *scan, List *filters, int log_level,
							 Gate *gate);
extern void gate_scan_add(const GateScan *scan, const Gate *gate, Oid function);

#endif /* GATE_SCAN_H */
