/*
 * eligibility.h
 *		Whether the catalog, as it stands, lets a filter be kept.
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

	/* What a person must put right first, and how; or else NULL */
	const char *unusable_reason;
} Eligibility;

/* Locks, and may return NULL, as index_tree_load does */
extern Eligibility *eligibility_check(Registration *registration, IndexDef *def,
									  LOCKMODE mode, bool wait);

/* Two parts of an inspection; each returns an obstacle, or NULL */
extern const char *eligibility_check_server(void);
extern const char *eligibility_check_trigger(const Registration *registration,
											 const IndexTree *tree);

static inline FilterId
filter_id_of(const Registration *registration)
{
	return (FilterId){MyDatabaseId, registration->trigger};
}

#endif /* ELIGIBILITY_H */
