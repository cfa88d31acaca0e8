/*
 * restore.h
 *		Keeping clear of the other jobs of a parallel restore.
 */
#ifndef UNIQUE_RESTORE_H
#define UNIQUE_RESTORE_H

#include "nodes/nodes.h"

extern bool is_restoring_dump(void);
extern void restore_lock_tree(Oid root, bool with_leaves);
extern void restore_command_start(const Node *statement);
extern bool restore_defers_check(Oid root, Oid index);
extern void restore_wait_for_loads(Oid index);

#endif /* UNIQUE_RESTORE_H */
