/*
 * registration.h
 *		A filter's entry in the catalog, which is its trigger.
 */
#ifndef REGISTRATION_H
#define REGISTRATION_H

#include "utils/snapshot.h"

#include "shmem/registry.h"
#include "key/index_def.h"

#define DEFAULT_RATE 0.01
#define MIN_RATE 0.000001
#define MAX_RATE 0.5
#define MAX_CAPACITY INT64CONST(100000000000)

typedef struct Registration
{
	Oid trigger;
	Oid table;
	char *trigger_name;
	TransactionId written_by;
	bool replaced; /* the arguments are lost; only the name tells */

	FilterOptions options;
	bool marked_default;

	/* How to recognise the index and its successors; lists are of String */
	char *index_name;
	List *columns;
	List *former_columns; /* before the last rename */
	char *signature;
	List
		*other_signatures; /* signatures of other indexes on the same columns */

	/* Set by index_match_table; NULL if the index is gone */
	IndexDef *def;
} Registration;

/* InvalidOid unless the extension is installed in this database */
extern Oid extension_oid(void);
extern Oid registration_feed_function(void);

/* Oldest first.  InvalidOid means every table of the database. */
extern List *registration_list(Oid table);
extern Registration *registration_find(List *registrations, Oid trigger);
extern Oid trigger_def_root(Oid trigger, Snapshot snapshot,
							bool *might_be_ours);

extern bool trigger_name_has_prefix(const char *trigger_name);
extern char *trigger_name_choose(const Registration *registration);
extern void registration_create(Registration *registration);
extern void registration_update(Registration *registration,
								const char *new_name);

#endif /* REGISTRATION_H */
