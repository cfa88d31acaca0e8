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

	bool feeds_every_row; /* see trigger_def_is_intact() */

	FilterOptions options;
	bool marked_default;

	/* What index_match.c finds the index by; lists are of String */
	char *index_name;
	List *columns;
	List *former_columns; /* all of them before each rename, latest first */
	char *signature;
	List *other_signatures; /* of other indexes on the same columns */

	/* Names of tables, each a list of two Strings; see former_names.c */
	List *table_name;	   /* recorded for the default, since version 1.2.0 */
	List *former_tables;   /* the table's earlier names */
	List *successor;	   /* the one of those that the owner gave to another */
	List *replaced_tables; /* the names of the previous default's table */

	/* Set by index_match_table; NULL if the index is gone */
	IndexDef *def;
} Registration;

extern List *registration_list(Oid table);
extern Registration *registration_find(List *registrations, Oid trigger);

extern Registration *registration_lock(const Registration *registration,
									   bool wait);
extern void registration_create(Registration *registration);
extern void registration_update(Registration *registration,
								const char *new_name);
extern void registration_update_and_rename(Registration *registration);

#endif /* REGISTRATION_H */
