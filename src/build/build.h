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
	const Inspection *inspection;
	BuildCause cause;
	Census sample;
} Build;

/* Both return TROUBLE_LOCKED if DDL got in the way. */
extern FilterTrouble build_take_sample(Build *build);
extern FilterTrouble build_run(const Build *build, const Filter *filter);

#endif /* BUILD_H */
