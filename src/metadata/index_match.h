/*
 * index_match.h
 *		Which index a registration means today.
 */
#ifndef INDEX_MATCH_H
#define INDEX_MATCH_H

#include "metadata/registration.h"

/* The registrations of a locked table, each with its shape set */
extern List *succession_resolve(Oid table);

extern Registration *succession_find_orphan(List *registrations,
											const IndexShape *shape);
extern void succession_record(Registration *registration, IndexShape *shape);

#endif /* INDEX_MATCH_H */
