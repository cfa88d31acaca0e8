/*
 * eligibility.h
 *		Whether the catalog, as it stands, lets a filter be kept.
 */
#ifndef ELIGIBILITY_H
#define ELIGIBILITY_H

#include "miscadmin.h"

#include "metadata/index_tree.h"
#include "metadata/registration.h"

typedef struct Inspection
{
	Registration *registration; /* NULL if the index is not attached */
	IndexShape *shape;			/* NULL if the index is gone */
	Coverage *coverage;			/* likewise */
	FilterSource source;

	/* What a person must put right first, and how; or else NULL */
	const char *obstacle;
} Inspection;

/* Locks, and may return NULL, as coverage_of does */
extern Inspection *inspect(Registration *registration, IndexShape *shape,
						   LOCKMODE mode, bool wait);

/* Two parts of an inspection; each returns an obstacle, or NULL */
extern const char *inspect_server(void);
extern const char *inspect_trigger(const Registration *registration,
								   const Coverage *coverage);

static inline FilterId
filter_id_of(const Registration *registration)
{
	return (FilterId){MyDatabaseId, registration->trigger};
}

#endif /* ELIGIBILITY_H */
