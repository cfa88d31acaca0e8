/*
 * default_filter.h
 *		Choosing the default filter, which the one-argument functions use.
 */
#ifndef DEFAULT_FILTER_H
#define DEFAULT_FILTER_H

#include "metadata/registration.h"

extern Registration *default_find(bool quietly);
extern bool default_is(const Registration *registration);

extern bool default_should_be_marked(bool make_default);
extern void default_unmark_others(const Registration *new_default);

#endif /* DEFAULT_FILTER_H */
