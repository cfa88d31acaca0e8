/*
 * key_eval.c
 *		From raw column values to an index key.
 */
#include "postgres.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "key/key_eval.h"

void
key_init(KeyMaker *maker, const IndexShape *shape, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);

	*maker = (KeyMaker){.shape = shape, .context = context};
	maker->is_one_column =
		shape->layout.part_count == 1 && shape->parts[0].plain_column == 0;
	maker->columns = makeParamList(shape->column_count);
	for (int i = 0; i < shape->column_count; i++)
		maker->columns->params[i] =
			(ParamExternData){.isnull = true, .ptype = shape->columns[i].type};
	encoding_init(&maker->encoder, &shape->layout, context);
	MemoryContextSwitchTo(caller);
}

bool
key_calls_nothing(const IndexShape *shape)
{
	for (int i = 0; i < shape->layout.part_count; i++)
	{
		if (shape->parts[i].plain_column < 0)
			return false;
	}
	return shape->compiled_predicate == NULL &&
		   encoding_is_bytewise(&shape->layout);
}

AttrNumber *
key_number_columns(const IndexShape *shape, Oid table)
{
	AttrNumber *numbers = palloc(shape->column_count * sizeof(AttrNumber));

	for (int i = 0; i < shape->column_count; i++)
		numbers[i] = get_attnum(table, shape->columns[i].name);
	return numbers;
}

void
key_set_row(KeyMaker *maker, const AttrNumber *numbers, HeapTuple row,
			TupleDesc description)
{
	for (int i = 0; i < maker->shape->column_count; i++)
	{
		bool isnull;
		Datum value = heap_getattr(row, numbers[i], description, &isnull);

		key_set_column(maker, i, value, isnull);
	}
}

static void
prepare_evaluation(KeyMaker *maker)
{
	MemoryContext caller = MemoryContextSwitchTo(maker->context);

	maker->parts =
		palloc0(maker->shape->layout.part_count * sizeof(ExprState *));
	maker->expression_context = CreateStandaloneExprContext();
	maker->expression_context->ecxt_param_list_info = maker->columns;
	MemoryContextSwitchTo(caller);
}

static Datum
evaluate(KeyMaker *maker, Expr *expression, ExprState **state, bool *isnull)
{
	if (*state == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(maker->context);

		*state = ExecInitExpr(expression, NULL);
		MemoryContextSwitchTo(caller);
	}
	return ExecEvalExpr(*state, maker->expression_context, isnull);
}

/*
 * Does the row satisfy the index's predicate?  Like the executor, this stops
 * at the first condition that is not true: a later one may raise an error.
 */
bool
key_is_indexed(KeyMaker *maker)
{
	if (maker->shape->compiled_predicate == NULL)
		return true;
	if (maker->predicate == NULL)
	{
		MemoryContext caller;

		if (maker->expression_context == NULL)
			prepare_evaluation(maker);
		caller = MemoryContextSwitchTo(maker->context);
		maker->predicate = ExecInitQual(
			make_ands_implicit(maker->shape->compiled_predicate), NULL);
		MemoryContextSwitchTo(caller);
	}
	ResetExprContext(maker->expression_context);
	return ExecQual(maker->predicate, maker->expression_context);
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

bool
key_make_from_parts(KeyMaker *maker, Key *key)
{
	const ParamExternData *columns = maker->columns->params;
	bool complete = true;

	for (int i = 0; i < maker->shape->layout.part_count; i++)
	{
		const ShapePart *part = &maker->shape->parts[i];
		text *lowered;

		if (part->plain_column >= 0)
		{
			key->values[i] = columns[part->plain_column].value;
			key->isnull[i] = columns[part->plain_column].isnull;
		}
		else if (part->lower_column >= 0 &&
				 !columns[part->lower_column].isnull &&
				 (lowered = lower_ascii(columns[part->lower_column].value)))
		{
			key->values[i] = PointerGetDatum(lowered);
			key->isnull[i] = false;
		}
		else
		{
			if (maker->expression_context == NULL)
				prepare_evaluation(maker);
			key->values[i] = evaluate(maker, part->compiled, &maker->parts[i],
									  &key->isnull[i]);
		}
		complete &= !key->isnull[i];
	}
	return complete;
}
