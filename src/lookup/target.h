/*
 * target.h
 *		The index and filter that a statement reads, locked as for a SELECT.
 */
#ifndef TARGET_H
#define TARGET_H

#include "filter/verdict.h"
#include "metadata/resolve_target.h"
#include "search/planned_query.h"

#define DEFAULT_TARGET InvalidOid

/* Cached from one statement to the next */
typedef struct Target
{
	uint64 serial;		  /* unique in this backend, unlike its address */
	uint64 cache_counter; /* cache_invalidation_counter at the last open */
	NamedRelation named;
	ResolvedTarget resolved;
	const IndexDef *def; /* compiled */
	CachedFilter cached;
	PlannedQuery *query;
	SnapshotCheck snapshot_check;

	/* cache_role_invalidation_counter at the last privilege check */
	uint64 role_counter;
} Target;

/*
 * Returns a regclass argument as it is, but raises an error for OID 0, which
 * would be mistaken for DEFAULT_TARGET.
 */
static inline Oid
target_argument(Oid relid)
{
	return likely(relid != DEFAULT_TARGET) ? relid
										   : resolve_relation(relid).relid;
}

static inline bool
target_is_partitioned(const Target *target)
{
	return target->cached.leaf == NULL;
}

extern Target *target_open(Oid relid, TargetUse use);
extern VerdictScope target_whole_scope(Target *target);

extern bool target_has_row_security(const Target *target);
extern void target_refuse_row_security(const Target *target,
									   const char *action);

extern bool target_was_migrated_since(Target *target, Snapshot snapshot);
extern Oid target_default_table(void);

#endif /* TARGET_H */
