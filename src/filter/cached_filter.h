/*
 * cached_filter.h
 *		What a backend remembers of an index and its filter.
 */
#ifndef CACHED_FILTER_H
#define CACHED_FILTER_H

#include "metadata/eligibility.h"
#include "shmem/filter_access.h"

typedef struct CachedFilter
{
	Eligibility *eligibility; /* from eligibility_check_root() */
	const IndexDef *def;
	const LeafIndex *leaf; /* NULL if the index is partitioned */
	bool has_row_security; /* for some roles, at least */

	bool attached; /* the index has a filter, and the library is preloaded */
	Filter filter; /* set up only if attached */

	/* The result of earlier_triggers_may_run_query(), once it was needed */
	bool triggers_checked;
	bool has_earlier_query;
} CachedFilter;

extern void cached_filter_init(CachedFilter *cached, Registration *registration,
							   IndexDef *def);
extern bool cached_filter_predates_promotion(const CachedFilter *cached);
extern List *cached_filters_of(Oid table);
extern CachedFilter *cached_filter_of_index(Oid table, Oid index);

extern bool earlier_triggers_may_run_query(const Registration *registration,
										   Oid table);
extern bool cached_filter_has_earlier_query(CachedFilter *cached);

#endif /* CACHED_FILTER_H */
