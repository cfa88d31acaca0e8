/*
 * follow.h
 *		Following DDL that concerns a unique key but not its table.
 */
#ifndef FOLLOW_H
#define FOLLOW_H

#include "nodes/pg_list.h"

extern void follow_replaced_function(const Node *statement);
extern void follow_note_like(const Node *statement);
extern List *follow_copied_indexes(const Node *statement);

#endif /* FOLLOW_H */
