/*
 * backend_cache.h
 *		A backend-local cache of values derived from the catalogs.
 */
#ifndef BACKEND_CACHE_H
#define BACKEND_CACHE_H

#include "catalog/pg_authid_d.h"
#include "nodes/pg_list.h"

/*
 * Computes a value in the current memory context, which belongs to that cache
 * entry, and sets *relations to the OIDs of the relations that it depends on.
 * Those may include CACHE_ROLES and results of cache_name_dependency().
 */
typedef void *(*CacheLoader)(Oid key1, Oid key2, List **relations);

/* Stands for every role and database, and so for memberships and ownership */
#define CACHE_ROLES AuthIdRelationId

/*
 * Advances whenever a cached value is invalidated or locks are released.  While
 * it is unchanged, a caller's earlier fetches, locks and checks are still
 * valid.
 */
extern uint64 cache_invalidation_counter;

/* Advances when a role may have lost a privilege; cached values are kept. */
extern uint64 cache_role_invalidation_counter;

/* The transaction nesting level of the outermost cache_hold(), or 0 */
extern int cache_held_at_level;

extern void cache_init(void);

extern void cache_begin_hold(void);

/*
 * Keeps all values in memory, even stale ones, until cache_release() is called
 * with the result, or an error is raised.  Any code that uses a value while it
 * runs a user's function must do so, since that function may use the cache too.
 * A pointer that is kept beyond that is good only while
 * cache_invalidation_counter is unchanged.
 */
static inline int
cache_hold(void)
{
	int outer = cache_held_at_level;

	if (outer == 0)
		cache_begin_hold();
	return outer;
}

static inline void
cache_release(int outer)
{
	cache_held_at_level = outer;
}

extern void *cache_fetch(CacheLoader load, Oid key1, Oid key2);

extern void *cache_peek(CacheLoader load, Oid key1, Oid key2);

extern void cache_discard(CacheLoader load, Oid key1, Oid key2);

extern void cache_discard_all(void);

extern Oid cache_name_dependency(Oid schema, const char *name);

extern MemoryContext cache_renew_context(MemoryContext used,
										 MemoryContext parent);

#endif /* BACKEND_CACHE_H */
