/*
 * resolve_target.h
 *		Resolving a "target" argument to a table, an index and a filter.
 */
#ifndef RESOLVE_TARGET_H
#define RESOLVE_TARGET_H

#include "storage/lockdefs.h"

#include "metadata/registration.h"

/* An index on a column of this name is preferred to the table's others. */
#define USUAL_NAME_COLUMN "username"

/* A relation that a statement has named, but has not locked */
typedef struct NamedRelation
{
	Oid relid;
	Oid schema;
	NameData name;
	Oid table; /* the same as relid, unless that is an index */
} NamedRelation;

typedef struct ResolvedTarget
{
	IndexDef *def;				/* NULL if the registration's index is gone */
	Registration *registration; /* NULL if the index is not attached */
	List *registrations;		/* all of the table's */
} ResolvedTarget;

extern NamedRelation resolve_relation(Oid relid);
extern bool resolve_recreated_relation(NamedRelation *named);
extern NamedRelation resolve_and_lock(Oid relid, LOCKMODE mode, bool must_own);

extern ResolvedTarget resolve_target(const NamedRelation *named);
extern IndexDef *resolve_name_index(Oid table);
extern IndexDef *resolve_table_quietly(Oid table);

extern void resolve_require_index(const ResolvedTarget *resolved);
extern void resolve_require_filter(const ResolvedTarget *resolved);
extern void resolve_require_owner(Oid table);

#endif /* RESOLVE_TARGET_H */
