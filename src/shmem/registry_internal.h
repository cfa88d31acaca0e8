/*
 * registry_internal.h
 *		The registry's functions that only src/shmem may call.
 */
#ifndef REGISTRY_INTERNAL_H
#define REGISTRY_INTERNAL_H

#include "shmem/pool.h"
#include "shmem/registry.h"

extern void registry_shmem_request(void);
extern void registry_shmem_init(void);

/* For filter_export.c */
extern void registry_start_journal(FilterId id);

/* For filter_build.c, which calls them in this order */
extern uint64 registry_invalidations(FilterId id);
extern bool registry_switch_to_trigger(FilterId id, FilterSource source);
extern int64 registry_set_source(FilterId id, FilterSource source);
extern FilterBits registry_reserve(FilterId id, uint64 wanted);
extern void registry_publish(FilterId id, FilterBits next);
extern bool registry_set_progress(FilterId id, uint64 invalidations,
								  double progress);
extern bool registry_swap(FilterId id, uint64 invalidations, int64 requests,
						  const BuildRecord *record, int64 counted);
extern void registry_release_reservation(FilterId id);

/* For pool_discard.c */
extern Extent *registry_list_gaps(int *count);

/* For persist.c */
extern bool registry_enter(FilterId id);
extern FilterBits registry_reserve_saved(FilterId id, FilterBits sizes);
extern void registry_restore(FilterId id, FilterBits bits,
							 const BuildRecord *record, int64 names);

extern void registry_outdate_handles(void);
extern uint64 registry_random(void);

#endif /* REGISTRY_INTERNAL_H */
