/*
 * resolve_target.h
 *		What a "target" argument means.
 */
#ifndef RESOLVE_TARGET_H
#define RESOLVE_TARGET_H

#include "storage/lockdefs.h"

#include "metadata/registration.h"

/* A relation that a statement has named, but has not locked */
typedef struct NamedRelation
{
	Oid relid;
	Oid schema;
	NameData name;
	Oid table; /* the same as relid, unless that is an index */
} NamedRelation;

typedef struct Choice
{
	IndexShape *shape;			/* NULL if the registration's index is gone */
	Registration *registration; /* NULL if the index is not attached */
	List *registrations;		/* all of the table's */
} Choice;

extern NamedRelation choice_name(Oid relid);
extern bool choice_follow_name(NamedRelation *named);
extern NamedRelation choice_lock(Oid relid, LOCKMODE mode, bool must_own);

/* These need a lock on the table. */
extern Choice choice_of(const NamedRelation *named);
extern IndexShape *choice_among_indexes(Oid table);

extern void choice_require_index(const Choice *choice);
extern void choice_require_filter(const Choice *choice);
extern void choice_require_owner(Oid table);

#endif /* RESOLVE_TARGET_H */
