/*
 * table_swap.h
 *		Following the names of filters' tables.
 */
#ifndef TABLE_SWAP_H
#define TABLE_SWAP_H

#include "nodes/pg_list.h"

extern void table_swap_note_creation(Oid table);
extern void table_swap_note_rename(Oid table, List *old_name);
extern void table_swap_note_schema_rename(char *old_name, char *new_name);

#endif /* TABLE_SWAP_H */
