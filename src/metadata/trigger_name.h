/*
 * trigger_name.h
 *		Choosing the name of a filter's trigger, and reading one.
 */
#ifndef TRIGGER_NAME_H
#define TRIGGER_NAME_H

#include "metadata/registration.h"

#define DEFAULT_NAME_PREFIX TRIGGER_NAME_PREFIX "default_"

extern bool trigger_name_parse(Registration *registration);
extern char *trigger_name_choose(const Registration *registration);

#endif /* TRIGGER_NAME_H */
