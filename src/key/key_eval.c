/*
 * key_eval.c
 *		From raw column values to an index key.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "key/index_compile.h"
#include "key/key_eval.h"

/*
 * Sets up an evaluator in "context". index_def_compile() must have been called
 * on "def", which must last as long as the evaluator.
 */
void
key_init(KeyEvaluator *evaluator, const IndexDef *def, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);

	Assert(def->key_columns[0].compiled != NULL);
	def = index_def_for_search_path(def);
	*evaluator = (KeyEvaluator){.def = def, .context = context};
	evaluator->is_one_column = def->layout.column_count == 1 &&
							   def->key_input_count == 1 &&
							   def->key_columns[0].plain_column == 0;
	evaluator->columns = makeParamList(def->column_count);
	for (int i = 0; i < def->column_count; i++)
		evaluator->columns->params[i] =
			(ParamExternData){.isnull = true, .ptype = def->columns[i].type};
	encoding_init(&evaluator->encoder, &def->layout, context);
	MemoryContextSwitchTo(caller);
}

/*
 * True if computing and encoding a key runs no expression or hash function.
 * Then an evaluator has no executor state, and may outlast its statement.
 */
bool
key_calls_nothing(const IndexDef *def)
{
	for (int i = 0; i < def->layout.column_count; i++)
	{
		if (def->key_columns[i].plain_column < 0)
			return false;
	}
	return def->compiled_predicate == NULL &&
		   encoding_is_bytewise(&def->layout);
}

/*
 * Returns a palloc'd array of the attribute numbers of def->columns in "table",
 * which may be a partition that numbers them differently.  The caller holds a
 * lock on that table.
 */
AttrNumber *
key_number_columns(const IndexDef *def, Oid table)
{
	AttrNumber *numbers = palloc(def->column_count * sizeof(AttrNumber));

	for (int i = 0; i < def->column_count; i++)
		numbers[i] = get_attnum(table, def->columns[i].name);
	return numbers;
}

/* Sets all column values from a row; "numbers" is from key_number_columns(). */
void
key_set_row(KeyEvaluator *evaluator, const AttrNumber *numbers, HeapTuple row,
			TupleDesc description)
{
	for (int i = 0; i < evaluator->def->column_count; i++)
	{
		bool isnull;
		Datum value = heap_getattr(row, numbers[i], description, &isnull);

		key_set_column(evaluator, i, value, isnull);
	}
}

static void
prepare_evaluation(KeyEvaluator *evaluator)
{
	MemoryContext caller = MemoryContextSwitchTo(evaluator->context);

	evaluator->key_columns =
		palloc0(evaluator->def->layout.column_count * sizeof(ExprState *));
	evaluator->expression_context = CreateStandaloneExprContext();
	evaluator->expression_context->ecxt_param_list_info = evaluator->columns;
	MemoryContextSwitchTo(caller);
}

/* Evaluates an expression, initializing *state at first use. */
static Datum
evaluate(KeyEvaluator *evaluator, Expr *expression, ExprState **state,
		 bool *isnull)
{
	if (*state == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(evaluator->context);

		*state = ExecInitExpr(expression, NULL);
		MemoryContextSwitchTo(caller);
	}
	return ExecEvalExpr(*state, evaluator->expression_context, isnull);
}

/*
 * Do the column values last set satisfy the index's predicate?  Like the
 * executor, this stops at the first condition that is not true: a later one may
 * raise an error.
 */
bool
key_is_indexed(KeyEvaluator *evaluator)
{
	if (evaluator->def->compiled_predicate == NULL)
		return true;
	if (evaluator->predicate == NULL)
	{
		MemoryContext caller;

		if (evaluator->expression_context == NULL)
			prepare_evaluation(evaluator);
		caller = MemoryContextSwitchTo(evaluator->context);
		evaluator->predicate = ExecInitQual(
			make_ands_implicit(evaluator->def->compiled_predicate), NULL);
		MemoryContextSwitchTo(caller);
	}
	ResetExprContext(evaluator->expression_context);
	return ExecQual(evaluator->predicate, evaluator->expression_context);
}

/* Several times faster than lower().  NULL unless the string is all ASCII. */
static text *
lower_ascii(Datum value)
{
	text *string = DatumGetTextPP(value);
	const unsigned char *from = (unsigned char *) VARDATA_ANY(string);
	size_t length = VARSIZE_ANY_EXHDR(string);
	text *lowered = palloc(VARHDRSZ + length);
	char *to = VARDATA(lowered);
	unsigned char all_bits = 0;

	SET_VARSIZE(lowered, VARHDRSZ + length);
	for (size_t i = 0; i < length; i++)
	{
		to[i] = (char) (from[i] | ((unsigned) (from[i] - 'A') < 26) << 5);
		all_bits |= from[i];
	}
	return IS_HIGHBIT_SET(all_bits) ? NULL : lowered;
}

/* The general case of key_compute(), for expressions and multi-column keys */
bool
key_compute_columns(KeyEvaluator *evaluator, Key *key)
{
	const ParamExternData *columns = evaluator->columns->params;
	bool complete = true;

	for (int i = 0; i < evaluator->def->layout.column_count; i++)
	{
		const KeyColumn *key_column = &evaluator->def->key_columns[i];
		text *lowered;

		if (key_column->plain_column >= 0)
		{
			key->values[i] = columns[key_column->plain_column].value;
			key->isnull[i] = columns[key_column->plain_column].isnull;
		}
		else if (key_column->lower_column >= 0 &&
				 !columns[key_column->lower_column].isnull &&
				 (lowered =
					  lower_ascii(columns[key_column->lower_column].value)))
		{
			key->values[i] = PointerGetDatum(lowered);
			key->isnull[i] = false;
		}
		else
		{
			if (evaluator->expression_context == NULL)
				prepare_evaluation(evaluator);
			key->values[i] =
				evaluate(evaluator, key_column->compiled,
						 &evaluator->key_columns[i], &key->isnull[i]);
		}
		complete &= !key->isnull[i];
	}
	return complete;
}
