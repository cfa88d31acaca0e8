/*
 * enforce.h
 *		Putting a unique key in force, and keeping it so through DDL.
 */
#ifndef ENFORCE_H
#define ENFORCE_H

#include "nodes/pg_list.h"

extern void enforce_unique(Oid index);
extern void enforce_recheck(Oid index);
extern void enforce_command_start(Node *statement);
extern void enforce_command_end(Node *statement);

#endif /* ENFORCE_H */
