/*
 * build.h
 *		Building one filter from its index, without blocking writers.
 */
#ifndef BUILD_H
#define BUILD_H

#include "build/policy.h"
#include "metadata/eligibility.h"
#include "shmem/filter_build.h"

typedef struct Build
{
	FilterBuild attempt; /* for shmem/filter_build.c */
	const char *database_name;
	const Eligibility *eligibility;
	BuildCause cause;
	ScanCounts sample;
} Build;

extern BuildResult build_take_sample(Build *build);
extern BuildResult build_run(Build *build, const FilterInfo *info);

extern List *build_find_new_partitions(const Build *build,
									   const FilterInfo *info, bool has_all);
extern BuildResult build_add_partitions(Build *build, const FilterInfo *info,
										List *leaves);

#endif /* BUILD_H */
