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
	bool attached; /* the index has a filter, and the library is preloaded */
	Filter filter; /* set up only if attached */

	/* The result of earlier_triggers_may_run_query(), once it was needed */
	bool triggers_checked;
	bool has_earlier_query;
} CachedFilter;

extern void cached_filter_init(CachedFilter *cached, Eligibility *eligibility);
extern bool cached_filter_is_built(CachedFilter *cached);
extern bool cached_filter_is_ready(CachedFilter *cached);
extern bool cached_filter_needs_xmin_check(const CachedFilter *cached);
extern bool cached_filter_index_is_too_new(const CachedFilter *cached);
extern bool cached_filter_predates_promotion(const CachedFilter *cached);

#endif /* CACHED_FILTER_H */
