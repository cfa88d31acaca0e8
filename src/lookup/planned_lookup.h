/*
 * planned_lookup.h
 *		Asking for a key with a planned query.
 */
#ifndef PLANNED_LOOKUP_H
#define PLANNED_LOOKUP_H

#include "key/index_def.h"

typedef struct PlannedLookup PlannedLookup;

extern PlannedLookup *planned_lookup_create(const IndexDef *def);

extern bool planned_lookup_finds(PlannedLookup *query, const Key *key);
extern bool planned_lookup_is_source(const char *source);

#endif /* PLANNED_LOOKUP_H */
