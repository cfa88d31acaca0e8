/*
 * default_filter.h
 *		Choosing the default filter, which the one-argument functions use.
 */
#ifndef DEFAULT_FILTER_H
#define DEFAULT_FILTER_H

#include "metadata/registration.h"

extern Registration *default_find(void);
extern Registration *default_require(List **dependencies);
extern bool default_is(const Registration *registration);

extern void default_lock(void);
extern bool default_is_vacant(void);
extern bool default_admits_mark(void);
extern void default_mark(Registration *registration);

#endif /* DEFAULT_FILTER_H */
