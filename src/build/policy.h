/*
 * policy.h
 *		When a filter is due to be built, and how big it should be.
 */
#ifndef POLICY_H
#define POLICY_H

#include "shmem/registry.h"
#include "build/leaf_scan.h"

typedef enum BuildCause
{
	BUILD_NOT_DUE,
	BUILD_MISSING,
	BUILD_REQUESTED,
	BUILD_NEW_OPTIONS,
	BUILD_GROWTH,
	BUILD_SHEDDING
} BuildCause;

/* Any cause but shedding, which takes a look at the index */
extern BuildCause sizing_cause(const Filter *filter, FilterOptions options);

/* These are for a filter that has current bits. */
extern bool sizing_wants_more_room(const Filter *filter);
extern bool sizing_is_squeezed(const Filter *filter);
extern int64 sizing_next_review(const Filter *filter);
extern bool sizing_may_hold_dead_names(const Filter *filter, double index_rows);
extern bool sizing_holds_dead_names(int64 names, Census sample);

extern int64 sizing_capacity(const Filter *filter, FilterOptions options,
							 BuildCause cause, Census sample);
extern int64 sizing_growth_point(const BuildRecord *record);

#endif /* POLICY_H */
