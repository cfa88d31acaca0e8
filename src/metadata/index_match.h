/*
 * succession.h
 *		Which index a registration means today.
 */
#ifndef SUCCESSION_H
#define SUCCESSION_H

#include "registration.h"

/* The registrations of a locked table, each with its shape set */
extern List *succession_resolve(Oid table);

extern Registration *succession_find_orphan(List *registrations,
											const IndexShape *shape);
extern void succession_record(Registration *registration, IndexShape *shape);

#endif /* SUCCESSION_H */
