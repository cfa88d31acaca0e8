/*
 * arg_cast.h
 *		From a caller's argument to a value of a column's type.
 */
#ifndef ARG_CAST_H
#define ARG_CAST_H

#include "nodes/execnodes.h"

#include "key/index_def.h"

typedef struct ArgCast
{
	Oid from;
	Oid to;
	bool needed;
	ExprState *cast; /* or NULL */
	ExprContext *cast_context;
} ArgCast;

/* Allocates in the current context, which must last as long as it does. */
extern void arg_cast_init(ArgCast *arg_cast, Oid from,
						  const TableColumn *column);

extern bool arg_cast_apply_slow_path(const ArgCast *arg_cast,
									 NullableDatum *value);

/* Returns false for a value that the column cannot hold. */
static inline bool
arg_cast_apply(const ArgCast *arg_cast, NullableDatum *value)
{
	return !arg_cast->needed || value->isnull ||
		   arg_cast_apply_slow_path(arg_cast, value);
}

#endif /* ARG_CAST_H */
