/*
 * gate_scan.h
 *		Putting a gate in one index scan's conditions.
 */
#ifndef GATE_SCAN_H
#define GATE_SCAN_H

#include "nodes/pg_list.h"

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

extern bool gate_scan(const GateScan *scan, List *filters, Oid function);

#endif /* GATE_SCAN_H */
