/*
 * replay_map.h
 *		A map from index files to filters, for WAL replay on a standby.
 */
#ifndef REPLAY_MAP_H
#define REPLAY_MAP_H

#include "key/encoding.h"
#include "shmem/registry.h"

/* A filter that needs an index file's new keys, and how to read them */
typedef struct ReplayFilter
{
	Filter *filter;
	const KeyLayout *layout;
} ReplayFilter;

extern bool replay_map_is_enabled(void);
extern void replay_map_init(void);
extern void replay_map_shmem_request(void);
extern void replay_map_shmem_init(void);

/* For filter_build.c */
extern void replay_map_set(FilterId id, const KeyLayout *layout, List *files);

/* For the startup process */
extern int replay_map_find(const RelFileLocator *file,
						   const ReplayFilter **found);
extern bool replay_map_is_current(void);

#endif /* REPLAY_MAP_H */
