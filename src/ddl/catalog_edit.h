/*
 * catalog_edit.h
 *		Following a superuser's direct changes to pg_trigger and pg_class.
 */
#ifndef CATALOG_EDIT_H
#define CATALOG_EDIT_H

#include "utils/relcache.h"

extern void catalog_edit_follow(Relation written);

#endif /* CATALOG_EDIT_H */
