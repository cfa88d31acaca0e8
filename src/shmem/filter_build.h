/*
 * filter_build.h
 *		Replacing a filter's bits: the order in which a build must go.
 */
#ifndef FILTER_BUILD_H
#define FILTER_BUILD_H

#include "key/encoding.h"
#include "shmem/registry.h"

/* One attempt to build a filter.  Only src/shmem may touch the fields. */
typedef struct FilterBuild
{
	FilterId id;
	uint64 invalidations; /* invalidation counter when the attempt began */
	int64 requests;		  /* the calls of rebuild() that this attempt serves */
	FilterBits bits;
	bool published;
	int64 counted; /* the slot's counter of names, before the scan */
} FilterBuild;

/* To be called in this order.  An attempt may skip ahead to the last. */
extern void filter_build_begin(FilterBuild *build, FilterId id);
extern bool filter_build_keep_replayed(const FilterBuild *build,
									   FilterSource source);
extern void filter_build_set_source(FilterBuild *build, FilterSource source);
extern uint64 filter_build_reserve(FilterBuild *build, uint64 wanted);
extern FilterBits filter_build_publish(FilterBuild *build, uint32 hashes,
									   const KeyLayout *layout, List *files,
									   void (*check_for_exit)(void));
extern bool filter_build_finish(const FilterBuild *build,
								const BuildRecord *record);
extern void filter_build_end(void);

/* At any time between the first and the last of those */
extern bool filter_build_report(const FilterBuild *build, double progress);
extern void filter_build_follow_files(const FilterBuild *build,
									  const KeyLayout *layout, List *files);

#endif /* FILTER_BUILD_H */
