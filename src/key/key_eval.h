/*
 * key_eval.h
 *		From raw column values to an index key.
 */
#ifndef KEY_EVAL_H
#define KEY_EVAL_H

#include "nodes/execnodes.h"

#include "key/index_def.h"

/* Lasts for one statement, as the executor's state for an expression does. */
typedef struct KeyMaker
{
	const IndexShape *shape;
	MemoryContext context;
	ParamListInfo columns;
	KeyEncoder encoder;
	bool is_one_column; /* the key is the first column as it stands */

	/* Set up at first use: most keys need none of this */
	ExprContext *expression_context;
	ExprState **parts;
	ExprState *predicate;
} KeyMaker;

/* The shape must be compiled. */
extern void key_init(KeyMaker *maker, const IndexShape *shape,
					 MemoryContext context);

/* If so, a maker has no executor state, and may outlast its statement. */
extern bool key_calls_nothing(const IndexShape *shape);

static inline void
key_set_column(KeyMaker *maker, int column, Datum value, bool isnull)
{
	maker->columns->params[column].value = value;
	maker->columns->params[column].isnull = isnull;
}

/* A partition may number its columns differently. */
extern AttrNumber *key_number_columns(const IndexShape *shape, Oid table);
extern void key_set_row(KeyMaker *maker, const AttrNumber *numbers,
						HeapTuple row, TupleDesc description);

/* These work on the columns last set, and allocate in the current context. */
extern bool key_is_indexed(KeyMaker *maker);
extern bool key_make_from_parts(KeyMaker *maker, Key *key);

/* Returns false if any part of the key is NULL. */
static inline bool
key_make(KeyMaker *maker, Key *key)
{
	if (!maker->is_one_column)
		return key_make_from_parts(maker, key);
	key->values[0] = maker->columns->params[0].value;
	key->isnull[0] = maker->columns->params[0].isnull;
	return !key->isnull[0];
}

#endif /* KEY_EVAL_H */
