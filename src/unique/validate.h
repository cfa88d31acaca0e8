/*
 * validate.h
 *		Checking rows that a unique key's trigger has not seen.
 */
#ifndef VALIDATE_H
#define VALIDATE_H

#include "nodes/pg_list.h"

extern void validate_access_method(Oid index, Oid table);
extern void validate_unique(Oid index, List *tables);

#endif /* VALIDATE_H */
