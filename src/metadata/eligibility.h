/*
 * eligibility.h
 *		Checking that the catalog's current state allows a filter to be used.
 */
#ifndef ELIGIBILITY_H
#define ELIGIBILITY_H

#include "miscadmin.h"

#include "metadata/index_tree.h"
#include "metadata/registration.h"

typedef struct Eligibility
{
	Registration *registration; /* NULL if the index is not attached */
	IndexDef *def;				/* NULL if the index is gone */
	IndexTree *tree;			/* likewise */
	FilterSource source;

	/* Why the filter is unusable and how to fix that; NULL if it is usable */
	const char *unusable_reason;
} Eligibility;

extern Eligibility *eligibility_check_root(Registration *registration,
										   IndexDef *def);
extern List *eligibility_list_partitions(const Eligibility *eligibility);
extern bool eligibility_check_partitions(Eligibility *eligibility, List *tables,
										 LOCKMODE mode, bool wait);
extern void eligibility_identify_partition(const Eligibility *eligibility,
										   LeafIndex *leaf);

extern const char *eligibility_check_server(void);
extern const char *eligibility_refusal(const Eligibility *eligibility);
extern const char *eligibility_check_index(IndexDef *def, List **tables);
extern const char *eligibility_check_trigger(const Registration *registration,
											 Oid table);

/* The key under which shared memory knows this registration's filter */
static inline FilterId
filter_id_of(const Registration *registration)
{
	return (FilterId){MyDatabaseId, registration->trigger};
}

#endif /* ELIGIBILITY_H */
