/*
 * key_eval.h
 *		From raw column values to an index key.
 */
#ifndef KEY_EVAL_H
#define KEY_EVAL_H

#include "nodes/execnodes.h"

#include "key/index_def.h"

/*
 * Computes index keys from table column values.  Like the executor's expression
 * state, it lasts for one statement, unless key_calls_nothing() is true.
 */
typedef struct KeyEvaluator
{
	const IndexDef *def;
	MemoryContext context;
	ParamListInfo columns;
	KeyEncoder encoder;
	bool is_one_column; /* the key reads one column, and is its value */

	/* Set up at first use: most keys need none of this */
	ExprContext *expression_context;
	ExprState **key_columns;
	ExprState *predicate;
} KeyEvaluator;

extern void key_init(KeyEvaluator *evaluator, const IndexDef *def,
					 MemoryContext context);

extern bool key_calls_nothing(const IndexDef *def);

/* Sets the value of def->columns[column].  The datum is not copied. */
static inline void
key_set_column(KeyEvaluator *evaluator, int column, Datum value, bool isnull)
{
	Assert(column >= 0 && column < evaluator->def->column_count);
	evaluator->columns->params[column].value = value;
	evaluator->columns->params[column].isnull = isnull;
}

extern AttrNumber *key_number_columns(const IndexDef *def, Oid table);
extern void key_set_row(KeyEvaluator *evaluator, const AttrNumber *numbers,
						HeapTuple row, TupleDesc description);

extern bool key_is_indexed(KeyEvaluator *evaluator);
extern bool key_compute_columns(KeyEvaluator *evaluator, Key *key);

/*
 * Computes the key from the column values last set, allocating in the current
 * memory context.  Returns false if any key column is NULL.
 */
static inline bool
key_compute(KeyEvaluator *evaluator, Key *key)
{
	if (!evaluator->is_one_column)
		return key_compute_columns(evaluator, key);
	key->values[0] = evaluator->columns->params[0].value;
	key->isnull[0] = evaluator->columns->params[0].isnull;
	return !key->isnull[0];
}

#endif /* KEY_EVAL_H */
