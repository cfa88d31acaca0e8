/*
 * default.h
 *		Which filter the one-argument functions mean.
 */
#ifndef DEFAULT_H
#define DEFAULT_H

#include "registration.h"

/* NULL if there is none.  Rival claims raise an error, or "quietly" give NULL.
 */
extern Registration *default_find(bool quietly);

/* For attach */
extern bool default_is_to_be_claimed(bool make_default);
extern void default_withdraw_others(Oid trigger);

#endif /* DEFAULT_H */
