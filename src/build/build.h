/*
 * build.h
 *		Building one filter from its index, while writers carry on.
 */
#ifndef BUILD_H
#define BUILD_H

#include "metadata/eligibility.h"
#include "build/policy.h"

typedef struct Build
{
	Filter start; /* as it was before the inspection */
	const char *database_name;
	const Eligibility *eligibility;
	BuildCause cause;
	ScanCounts sample;
} Build;

/* Both return BUILD_RESULT_LOCKED if DDL got in the way. */
extern BuildResult build_take_sample(Build *build);
extern BuildResult build_run(const Build *build, const Filter *filter);

#endif /* BUILD_H */
