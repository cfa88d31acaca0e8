/*
 * backend_cache.h
 *		A backend's cache of what it has worked out from the catalogs.
 */
#ifndef BACKEND_CACHE_H
#define BACKEND_CACHE_H

#include "nodes/pg_list.h"

/*
 * Works out a value in the current memory context, which is the value's own,
 * and lists the relations that it depends on.
 */
typedef void *(*CacheLoader)(Oid key1, Oid key2, List **relations);

/*
 * Moves whenever a value goes out of date or locks are released.  While it
 * stands still, whatever was fetched, locked and checked still holds.
 */
extern uint64 cache_invalidation_counter;

/* Moves when a role may have lost a right with no value going out of date */
extern uint64 cache_role_invalidation_counter;

extern void cache_init(void);

/* A value stays in memory until the end of the transaction at least. */
extern void *cache_fetch(CacheLoader load, Oid key1, Oid key2);

/* The same, but NULL if the value would have to be loaded */
extern void *cache_peek(CacheLoader load, Oid key1, Oid key2);

extern void cache_discard_all(void);

extern MemoryContext cache_renew_context(MemoryContext used,
										 MemoryContext parent);

#endif /* BACKEND_CACHE_H */
