/*
 * arg_cast.h
 *		From a caller's argument to a value of a column's type.
 */
#ifndef ARG_CAST_H
#define ARG_CAST_H

#include "nodes/execnodes.h"

#include "key/index_def.h"

typedef struct Conversion
{
	Oid from;
	Oid to;
	bool needed;
	ExprState *cast; /* or NULL */
	ExprContext *cast_context;
} Conversion;

/* Allocates in the current context, which must last as long as it does. */
extern void conversion_init(Conversion *conversion, Oid from,
							const ShapeColumn *column);

extern bool conversion_apply_slowly(const Conversion *conversion,
									NullableDatum *value);

/* Returns false for a value that the column cannot hold. */
static inline bool
conversion_apply(const Conversion *conversion, NullableDatum *value)
{
	return !conversion->needed || value->isnull ||
		   conversion_apply_slowly(conversion, value);
}

#endif /* ARG_CAST_H */
