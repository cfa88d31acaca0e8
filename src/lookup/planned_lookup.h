/*
 * query.h
 *		Asking for a key with a planned query.
 */
#ifndef QUERY_H
#define QUERY_H

#include "shape.h"

typedef struct PlannedQuery PlannedQuery;

/* Its plans are made at first use, and go with the current memory context. */
extern PlannedQuery *query_create(const IndexShape *shape);

extern bool query_finds(PlannedQuery *query, const Key *key);

#endif /* QUERY_H */
