/*
 * located_scan.h
 *		The plan node that searches only the partitions that may hold a key.
 */
#ifndef LOCATED_SCAN_H
#define LOCATED_SCAN_H

#include "nodes/extensible.h"

/*
 * The node is a CustomScan of the partitioned table.  Its custom_exprs have a
 * condition for each key column of the filter's index: "key = value", "key IS
 * NULL", or for at most one "key = ANY (array)".  Its custom_scan_tlist has
 * only Vars.  Its custom_private is a list of OIDs: that index's, a
 * LocatedScanKind, and the number of partitions.
 */
typedef enum LocatedScanKind
{
	/* The plan locks no partition, and the key may be computed at any time. */
	LOCATE_AT_START,

	/* Likewise, but the key must wait for its turn.  No other table is read. */
	LOCATE_AT_FIRST_ROW,

	/* The plan locks every partition, and the key may change at each rescan. */
	LOCATE_AT_EACH_SCAN,

	/* Likewise, in a join that was chosen because the filter had a locator */
	LOCATE_IN_JOIN
} LocatedScanKind;

extern const CustomScanMethods located_scan_methods;

#endif /* LOCATED_SCAN_H */
