/*
 * partition_rewrite.h
 *		Invalidating a filter when DDL below its table can make new keys.
 */
#ifndef PARTITION_REWRITE_H
#define PARTITION_REWRITE_H

#include "nodes/nodes.h"

extern void partition_rewrite_note_default(Oid table, int column);
extern void partition_rewrite_note_relation(Oid relation);
extern void partition_rewrite_note_statement(const Node *statement);

#endif /* PARTITION_REWRITE_H */
