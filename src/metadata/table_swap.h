/*
 * table_swap.h
 *		Noticing that another table has taken the name of a filter's table.
 */
#ifndef TABLE_SWAP_H
#define TABLE_SWAP_H

#include "metadata/registration.h"

extern void swap_note_rename(Oid table, Oid old_schema, char *old_name);
extern Oid swap_successor(const Registration *registration);
extern char *swap_reason(const Registration *registration);

#endif /* TABLE_SWAP_H */
