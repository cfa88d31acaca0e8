/*
 * registration.h
 *		A filter's entry in the catalog, which is its trigger.
 */
#ifndef REGISTRATION_H
#define REGISTRATION_H

#include "key/index_def.h"
#include "shmem/registry.h"

#define DEFAULT_RATE 0.01
#define MIN_RATE 0.000001
#define MAX_RATE 0.5
#define MAX_CAPACITY INT64CONST(100000000000)

typedef struct Registration
{
	Oid trigger;
	Oid table;
	char *trigger_name;
	TransactionId written_by; /* xmin of the pg_trigger row */
	bool replaced; /* arguments are lost; parsed from the trigger's name */

	FilterOptions options;
	bool marked_default;

	/* What index_match.c finds the index by; lists are of String */
	char *index_name;
	List *columns;
	List *former_columns; /* before the last rename */
	char *signature;
	List *other_signatures; /* of other indexes on the same columns */

	/* For table_swap.c.  A table's name is two Strings: schema and table. */
	List *former_tables; /* the table's earlier names */
	List *successor; /* the one of those that another table was renamed to */

	/* Set by index_match_table; NULL if the index is gone */
	IndexDef *def;
} Registration;

extern List *registration_list(Oid table);
extern Registration *registration_find(List *registrations, Oid trigger);

extern void registration_create(Registration *registration);
extern void registration_update(Registration *registration,
								const char *new_name);

#endif /* REGISTRATION_H */
