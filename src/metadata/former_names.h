/*
 * former_names.h
 *		Finding the table or column that has taken a name from a filter's.
 */
#ifndef FORMER_NAMES_H
#define FORMER_NAMES_H

#include "metadata/registration.h"

extern List *table_name_of(Oid table);
extern Oid table_with_name(List *name);
extern bool is_working_name(const char *name, const char *final_name);

extern Oid former_names_successor(const Registration *registration,
								  List **dependencies);
extern void former_names_check_table(const Registration *registration,
									 bool is_default, List **dependencies);
extern void former_names_check_columns(const Registration *registration);

#endif /* FORMER_NAMES_H */
