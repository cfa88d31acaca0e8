/*
 * unique_def.h
 *		A unique key's entry in the catalog, which is a constraint trigger.
 */
#ifndef UNIQUE_DEF_H
#define UNIQUE_DEF_H

#include "metadata/trigger_def.h"

/* The trigger on one table, which may be a partition's copy */
typedef struct UniqueDef
{
	Oid trigger;
	Oid table;
	Oid index; /* the partitioned one that it keeps unique */
	bool is_copy;
	bool fires_always;
	bool is_disabled;
} UniqueDef;

extern Oid unique_def_index(const Trigger *trigger);
extern bool unique_def_covers(Oid index, Oid table, bool as_partition);
extern List *unique_def_list(Oid table);
extern UniqueDef *unique_def_find(Oid table, Oid index);
extern List *unique_def_unchecked_tables(Oid table, Oid index);

extern void unique_def_create(Oid table, Oid index);
extern void unique_def_drop(const UniqueDef *unique);
extern void unique_def_enable(const UniqueDef *unique);

#endif /* UNIQUE_DEF_H */
