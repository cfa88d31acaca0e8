/*
 * visits.h
 *		Choosing the partitions that a scan must search, and for which keys.
 */
#ifndef VISITS_H
#define VISITS_H

#include "scan/gate_filter.h"

#define NO_ARRAY (-1)

/* What a scan searches for.  A NULL value stands for IS NULL. */
typedef struct Sought
{
	Key key;				   /* as the query has it, not converted */
	Oid types[INDEX_MAX_KEYS]; /* of the values, or of the array's elements */
	int array_column; /* the one whose value is an array, or NO_ARRAY */
} Sought;

/* One partition to search */
typedef struct Visit
{
	Oid table;
	Oid index; /* InvalidOid if the snapshot may see rows that it lacks */
	double rank;

	/* The array's elements that may be here */
	int element_count;
	Datum *elements;
} Visit;

typedef struct Visits
{
	int count;
	Visit *visits; /* in the order of the partitions' bounds */

	int keys;
	int keys_asked;
	int keys_lacking;
	Filter filter; /* to count them in */

	/* With VISITS_CHECK_SNAPSHOT: it predates a wait, or maybe a migration.
	 */
	bool snapshot_is_stale;
	bool reusable_was_checked; /* a list that is the same for every key */

} Visits;

typedef enum VisitsMode
{
	VISITS_PLAIN,
	VISITS_CHECK_SNAPSHOT,
	VISITS_WITHOUT_FILTER /* to take every lock that plain SQL would */
} VisitsMode;

/* What one scan keeps from key to key.  It starts out zeroed. */
typedef struct VisitChooser
{
	GateFilter filter;
	const char *objection; /* from gate_filter_open() */
	MemoryContext context;
	KeyEncoder encoder;
	PartitionList partitions;
	VisitsMode mode;

} VisitChooser;

extern void visits_prepare(VisitChooser *chooser, Oid index,
						   MemoryContext parent);
extern Visits visits_choose(VisitChooser *chooser, const Sought *sought,
							VisitsMode mode);

#endif /* VISITS_H */
