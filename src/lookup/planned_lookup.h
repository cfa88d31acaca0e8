/*
 * planned_lookup.h
 *		Asking for a key with a planned query.
 */
#ifndef PLANNED_LOOKUP_H
#define PLANNED_LOOKUP_H

#include "key/index_def.h"

typedef struct PlannedQuery PlannedQuery;

/* Its plans are made at first use, and go with the current memory context. */
extern PlannedQuery *query_create(const IndexShape *shape);

extern bool query_finds(PlannedQuery *query, const Key *key);

#endif /* PLANNED_LOOKUP_H */
