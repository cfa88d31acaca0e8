/*
 * resolve_target.h
 *		Resolving a "target" argument to a table, an index and a filter.
 */
#ifndef RESOLVE_TARGET_H
#define RESOLVE_TARGET_H

#include "storage/lockdefs.h"

#include "metadata/registration.h"

/* A column of this name is taken to hold the table's names. */
#define USUAL_NAME_COLUMN "username"

typedef enum TargetUse
{
	TARGET_TO_ASK,	 /* a table stands for the index that holds its names */
	TARGET_TO_MANAGE /* a table with one filter stands for that filter */
} TargetUse;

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

extern ResolvedTarget resolve_target(const NamedRelation *named, TargetUse use);
extern IndexDef *resolve_name_index(Oid table, List *registrations,
									TargetUse use);

extern void resolve_require_index(const ResolvedTarget *resolved);
extern void resolve_require_filter(const ResolvedTarget *resolved);
extern void resolve_require_owner(Oid table);

#endif /* RESOLVE_TARGET_H */
