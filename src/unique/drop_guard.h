/*
 * drop_guard.h
 *		Refusing the commands that would drop a unique key unnoticed.
 */
#ifndef DROP_GUARD_H
#define DROP_GUARD_H

#include "nodes/parsenodes.h"

extern void drop_guard_refuse(Oid root, const char *index_name);
extern void drop_guard_check(const DropStmt *drop);

#endif /* DROP_GUARD_H */
