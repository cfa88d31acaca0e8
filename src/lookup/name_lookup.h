/*
 * name_lookup.h
 *		Looking one name up in several targets.
 */
#ifndef NAME_LOOKUP_H
#define NAME_LOOKUP_H

#include "fmgr.h"

#include "key/arg_cast.h"
#include "lookup/lookup.h"

/* A lookup in which one column of the key takes a name of type text */
typedef struct NameLookup
{
	Lookup lookup;
	int column;
	ArgCast cast;
	bool cast_is_set;
} NameLookup;

/* Casts a name to the type of the column that takes it. */
static inline NullableDatum
name_lookup_value(const NameLookup *target, Datum name)
{
	NullableDatum value = {name, false};

	arg_cast_apply(&target->cast, &value);
	return value;
}

extern List *name_lookups_open(FmgrInfo *function, NullableDatum targets);
extern bool name_lookup_is_taken(NameLookup *target, Datum name);

#endif /* NAME_LOOKUP_H */
