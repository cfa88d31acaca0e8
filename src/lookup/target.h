/*
 * target.h
 *		The index and filter that a statement reads, locked as for a SELECT.
 */
#ifndef TARGET_H
#define TARGET_H

#include "lookup/cached_filter.h"
#include "lookup/planned_lookup.h"
#include "metadata/resolve_target.h"

#define DEFAULT_TARGET InvalidOid

/* Cached from one statement to the next */
typedef struct Target
{
	uint64 serial;		  /* tells it from one that had the same address */
	uint64 cache_counter; /* of the cache, when it was last opened */
	NamedRelation named;
	ResolvedTarget resolved;
	const IndexDef *def; /* compiled */
	CachedFilter cached;
	PlannedLookup *query;

	uint64
		role_counter; /* when its role was last found to have the privileges */
	bool may_differ;  /* false rules out row security and a too new index */

} Target;

/* A regclass can be 0, which must not pass for the default. */
static inline Oid
target_argument(Oid relid)
{
	return likely(relid != DEFAULT_TARGET) ? relid
										   : resolve_relation(relid).relid;
}

/* Raises an error unless the role may read every column of the index. */
extern Target *target_open(Oid relid);

extern bool target_has_row_security(const Target *target);
extern void target_refuse_row_security(const Target *target,
									   const char *action);

extern bool target_was_rewritten_since(const Target *target, Snapshot snapshot);

#endif /* TARGET_H */
