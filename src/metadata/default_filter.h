/*
 * default_filter.h
 *		Which filter the one-argument functions mean.
 */
#ifndef DEFAULT_FILTER_H
#define DEFAULT_FILTER_H

#include "metadata/registration.h"

/* NULL if there is none.  A tie is an error, or "quietly" NULL. */
extern Registration *default_find(bool quietly);

/* For attach */
extern bool default_should_be_marked(bool make_default);
extern void default_unmark_others(const Registration *recreated);

#endif /* DEFAULT_FILTER_H */
