/*
 * arg_cast.h
 *		Converting a lookup's argument to the type of a table column.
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
	ExprState *cast; /* NULL if no cast expression has to run */
	ExprContext *cast_context;
} ArgCast;

extern Node *arg_cast_expression(Oid from, Oid to);
extern void arg_cast_init(ArgCast *arg_cast, Oid from,
						  const TableColumn *column);

extern bool arg_cast_apply_slow_path(const ArgCast *arg_cast,
									 NullableDatum *value);

/*
 * Converts *value in place; a new datum is allocated in the current memory
 * context.  Returns false for an integer that is out of the column's range.
 */
static inline bool
arg_cast_apply(const ArgCast *arg_cast, NullableDatum *value)
{
	return !arg_cast->needed || value->isnull ||
		   arg_cast_apply_slow_path(arg_cast, value);
}

#endif /* ARG_CAST_H */
