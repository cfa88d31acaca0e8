/*
 * policy.h
 *		When a filter is due to be built, and how big it should be.
 */
#ifndef POLICY_H
#define POLICY_H

#include "build/leaf_scan.h"
#include "shmem/registry.h"

typedef enum BuildCause
{
	BUILD_NOT_DUE,
	BUILD_MISSING,
	BUILD_REQUESTED,
	BUILD_NEW_OPTIONS,
	BUILD_GROWTH,
	BUILD_DELETED_NAMES,
	BUILD_LOCATOR /* it is missing, or too weak for the partitions */
} BuildCause;

extern BuildCause policy_build_cause(const FilterInfo *info,
									 FilterOptions options);

extern bool policy_is_memory_limited(const FilterInfo *info);
extern int64 policy_growth_threshold(const FilterInfo *info);
extern bool policy_may_hold_dead_names(const FilterInfo *info,
									   double index_rows);
extern bool policy_holds_dead_names(int64 names, ScanCounts sample);

extern int64 policy_capacity(const FilterInfo *info, FilterOptions options,
							 BuildCause cause, ScanCounts sample);
extern int64 policy_grow_at(const BuildRecord *record);

extern FilterDemand policy_demand(FilterOptions options, ScanCounts counts,
								  int64 capacity);
extern FilterDemand policy_demand_at_rest(const FilterInfo *info);
extern bool policy_enlarges(const FilterInfo *info, FilterDemand demand);
extern int64 policy_distinct_names(const FilterInfo *info, ScanCounts sample);

extern bool policy_is_paused(const FilterInfo *info, BuildCause cause);
extern BuildPace policy_pace_after_build(BuildPace pace,
										 TimestampTz started_at);
extern BuildPace policy_pace_after_recount(BuildPace pace);
extern const char *policy_shortage_reason(BuildResult result);

#endif /* POLICY_H */
