/*
 * planned_query.h
 *		Asking for a key with a planned query.
 */
#ifndef PLANNED_QUERY_H
#define PLANNED_QUERY_H

#include "key/index_def.h"

typedef struct PlannedQuery PlannedQuery;

extern PlannedQuery *planned_query_create(const IndexDef *def);

extern bool planned_query_finds(PlannedQuery *query, const Key *key);
extern bool planned_query_is_source(const char *source);

#endif /* PLANNED_QUERY_H */
