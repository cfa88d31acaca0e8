/*
 * lookup.c
 *		The SQL functions that look names up.
 *
 * These convert their arguments for lookup/lookup.c.  Each locks the table and
 * checks privileges as a SELECT does.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/arrayaccess.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "base/compat.h"
#include "key/arg_cast.h"
#include "lookup/lookup.h"
#include "lookup/name_lookup.h"

SQL_FUNCTION(username_maybe_taken);
SQL_FUNCTION(username_maybe_taken_in);
SQL_FUNCTION(username_maybe_taken_each);
SQL_FUNCTION(username_maybe_taken_each_in);
SQL_FUNCTION(username_taken_in);
SQL_FUNCTION(username_bloom_might_contain);
SQL_FUNCTION(username_bloom_might_contain_in);

#define NO_ARRAY (-1)

/*
 * Each function has a form for the default filter and one that takes a target
 * first.  The value is the position of the key's first argument.
 */
typedef enum Form
{
	DEFAULT_FORM = 0,
	TARGET_FORM = 1
} Form;

/* Kept in fn_extra from one call to the next */
typedef struct CallSite
{
	Lookup lookup;
	ArgCast *casts; /* one for each key column; NULL until all are set */
	int array_column;
	bool argument_is_key; /* it is a string or scalar that needs no cast */
	int16 scalar_length;  /* as in KeyEncoder; set with the hint */
	FilterHint hint;	  /* set only if argument_is_key */
} CallSite;

static Oid
argument_type(FunctionCallInfo fcinfo, Form form, int column, bool each)
{
	if (form == DEFAULT_FORM)
		return each ? TEXTARRAYOID : TEXTOID;
	return get_fn_expr_argtype(fcinfo->flinfo, (int) form + column);
}

static void
check_argument_count(FunctionCallInfo fcinfo, Form form, const IndexDef *def)
{
	int count = PG_NARGS() - (int) form;

	if (form == TARGET_FORM && (fcinfo->flinfo->fn_expr == NULL ||
								get_fn_expr_variadic(fcinfo->flinfo)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the key must be passed as separate arguments"));

	if (count != def->key_input_count)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg_plural("index \"%s\" needs %d value, not %d",
							  "index \"%s\" needs %d values, not %d",
							  def->key_input_count, def->name,
							  def->key_input_count, count),
				errhint("Pass the index, and then a value for each of: %s.",
						index_def_format_inputs(def)));
}

/*
 * Checks the arguments against the index's key, and sets up their casts.
 * "each" means that one of them is an array of values.
 */
static void
prepare_arguments(CallSite *site, FunctionCallInfo fcinfo, Form form, bool each)
{
	const IndexDef *def = site->lookup.target->def;
	const KeyEncoder *encoder = &site->lookup.evaluator.encoder;
	MemoryContext caller = MemoryContextSwitchTo(site->lookup.context);
	ArgCast *casts = palloc(def->key_input_count * sizeof(ArgCast));
	int arrays = 0;

	site->casts = NULL;
	site->array_column = NO_ARRAY;
	check_argument_count(fcinfo, form, def);
	for (int i = 0; i < def->key_input_count; i++)
	{
		Oid type = argument_type(fcinfo, form, i, each);
		Oid element_type = each ? get_base_element_type(type) : InvalidOid;

		/* A lone literal can only be the array. */
		if (each && type == UNKNOWNOID && def->key_input_count == 1)
			element_type = TEXTOID;
		if (OidIsValid(element_type))
		{
			type = element_type;
			site->array_column = i;
			arrays++;
		}
		arg_cast_init(&casts[i], type, &def->columns[i]);
	}
	if (each && arrays != 1)
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("exactly one value of the key must be an array"),
			errhint(
				"An array that is passed as a string needs a cast, such as ::text[]."));
	site->casts = casts;
	site->argument_is_key =
		site->lookup.evaluator.is_one_column &&
		(encoder->is_plain_string || encoder->scalar_length != 0) &&
		!casts[0].needed;
	MemoryContextSwitchTo(caller);
}

/* Returns the call site's state, with its target open and its casts set up. */
static inline CallSite *
open_site(FunctionCallInfo fcinfo, Form form, bool each)
{
	FmgrInfo *function = fcinfo->flinfo;
	Oid relid = form == TARGET_FORM ? target_argument(PG_GETARG_OID(0))
									: DEFAULT_TARGET;
	CallSite *site = function->fn_extra;

	if (unlikely(site == NULL))
		site = function->fn_extra =
			MemoryContextAllocZero(function->fn_mcxt, sizeof(CallSite));
	if (lookup_open(&site->lookup, relid, function->fn_mcxt) ||
		site->casts == NULL)
		prepare_arguments(site, fcinfo, form, each);
	return site;
}

/* Sets all columns but the array's.  False if one cannot hold its value. */
static inline bool
set_columns(CallSite *site, FunctionCallInfo fcinfo, Form form)
{
	bool possible = true;

	for (int i = 0; i < PG_NARGS() - (int) form; i++)
	{
		NullableDatum value = fcinfo->args[form + i];

		if (i == site->array_column)
			continue;
		possible &= arg_cast_apply(&site->casts[i], &value);
		key_set_column(&site->lookup.evaluator, i, value.value, value.isnull);
	}
	return possible;
}

/*
 * Looking up an absent key mostly waits for one cache line of the filter.  So
 * prefetch it before any other work, from the bits that the last call used.  If
 * those have been replaced, the prefetch is wasted but harmless.
 */
static inline void
prefetch_key(const CallSite *site, NullableDatum key)
{
	const text *string = (text *) DatumGetPointer(key.value);
	ScalarBuffer buffer;

	if (site == NULL || !filter_hint_is_set(&site->hint) || key.isnull)
		return;
	filter_prefetch(
		&site->hint,
		site->scalar_length != 0
			? encoding_of_scalar(&buffer, key.value, site->scalar_length)
			: (KeyBytes){VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string)});
}

/* The body of the functions that look up one key */
static pg_attribute_always_inline Datum
answer_one(FunctionCallInfo fcinfo, Form form, bool (*ask)(Lookup *))
{
	CallSite *site;
	bool answer = false;
	int hold;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	prefetch_key(fcinfo->flinfo->fn_extra, fcinfo->args[form]);
	hold = cache_hold();
	site = open_site(fcinfo, form, false);
	if (site->argument_is_key)
	{
		site->hint = filter_hint(&site->lookup.target->cached.filter);
		site->scalar_length = site->lookup.evaluator.encoder.scalar_length;
	}
	if (PG_NARGS() == (int) form + 1 && PG_ARGISNULL(form))
		fcinfo->isnull = true;
	else
		answer = set_columns(site, fcinfo, form) && ask(&site->lookup);
	cache_release(hold);
	PG_RETURN_BOOL(answer);
}

/* Fetches the array, parsing an untyped literal as text[]. */
static AnyArrayType *
array_argument(FunctionCallInfo fcinfo, Form form, int column)
{
	Datum array = PG_GETARG_DATUM(form + column);

	if (argument_type(fcinfo, form, column, true) == UNKNOWNOID)
		array = OidInputFunctionCall(F_ARRAY_IN, DatumGetCString(array),
									 TEXTOID, -1);
	return DatumGetAnyArrayP(array);
}

/*
 * Builds a boolean array with the same dimensions and NULLs as the input.
 * construct_md_array would add a tenth to the time of a batch.
 */
static ArrayType *
array_of_answers(const Answer *answers, int count, AnyArrayType *input)
{
	int dimensions = AARR_NDIM(input);
	bool has_nulls = AARR_HASNULL(input);
	Size header = has_nulls ? ARR_OVERHEAD_WITHNULLS(dimensions, count)
							: ARR_OVERHEAD_NONULLS(dimensions);
	ArrayType *array = palloc0(header + count);
	bool *next = (bool *) array + header;
	uint8 *bitmap;

	array->ndim = dimensions;
	array->dataoffset = has_nulls ? (int32) header : 0;
	array->elemtype = BOOLOID;
	memcpy(ARR_DIMS(array), AARR_DIMS(input), dimensions * sizeof(int));
	memcpy(ARR_LBOUND(array), AARR_LBOUND(input), dimensions * sizeof(int));
	bitmap = ARR_NULLBITMAP(array);
	for (int i = 0; i < count; i++)
	{
		if (answers[i] == ANSWER_NULL)
			continue;
		*next++ = answers[i] == ANSWER_TAKEN;
		if (bitmap != NULL)
			bitmap[i / 8] |= 1 << (i % 8);
	}
	SET_VARSIZE(array, (char *) next - (char *) array);
	return array;
}

/* Looks up an array of values.  The caller holds the cache. */
static Datum
answer_array(FunctionCallInfo fcinfo, Form form)
{
	CallSite *site;
	AnyArrayType *array;
	array_iter elements;
	int16 length;
	bool by_value;
	char alignment;
	bool possible;
	int count;
	NullableDatum *values;
	Answer *answers;

	if (PG_ARGISNULL(0))
		PG_RETURN_NULL();
	site = open_site(fcinfo, form, true);
	if (PG_ARGISNULL(form + site->array_column))
		PG_RETURN_NULL();
	possible = set_columns(site, fcinfo, form);

	array = array_argument(fcinfo, form, site->array_column);
	count = ArrayGetNItems(AARR_NDIM(array), AARR_DIMS(array));
	if (count == 0)
		PG_RETURN_ARRAYTYPE_P(construct_empty_array(BOOLOID));
	values = palloc_extended(count * sizeof(NullableDatum), MCXT_ALLOC_HUGE);
	answers = palloc(count * sizeof(Answer));

	get_typlenbyvalalign(AARR_ELEMTYPE(array), &length, &by_value, &alignment);
	array_iter_begin(&elements, array, length, by_value, alignment);
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		values[i].value = array_iter_fetch(&elements, &values[i].isnull, i,
										   length, by_value, alignment);
		if (values[i].isnull && PG_NARGS() == (int) form + 1)
			answers[i] = ANSWER_NULL;
		else if (possible &&
				 arg_cast_apply(&site->casts[site->array_column], &values[i]))
			answers[i] = ANSWER_PENDING;
		else
			answers[i] = ANSWER_FREE;
	}
	lookup_each(&site->lookup, site->array_column, values, count, answers);
	PG_RETURN_ARRAYTYPE_P(array_of_answers(answers, count, array));
}

/* The body of the functions that look up an array of values */
static Datum
answer_each(FunctionCallInfo fcinfo, Form form)
{
	int hold = cache_hold();
	Datum answers = answer_array(fcinfo, form);

	cache_release(hold);
	return answers;
}

/*
 * username_maybe_taken(name): true if the default filter's table has the name
 */
Datum
username_maybe_taken(PG_FUNCTION_ARGS)
{
	return answer_one(fcinfo, DEFAULT_FORM, lookup_is_taken);
}

/* username_maybe_taken(target, key...): true if a row has the key */
Datum
username_maybe_taken_in(PG_FUNCTION_ARGS)
{
	return answer_one(fcinfo, TARGET_FORM, lookup_is_taken);
}

/* username_maybe_taken_each(names): an answer for each element of the array */
Datum
username_maybe_taken_each(PG_FUNCTION_ARGS)
{
	return answer_each(fcinfo, DEFAULT_FORM);
}

/* username_maybe_taken_each(target, key...): one key value is an array */
Datum
username_maybe_taken_each_in(PG_FUNCTION_ARGS)
{
	return answer_each(fcinfo, TARGET_FORM);
}

/* username_taken_in(name, targets): the first target with the name, or NULL */
Datum
username_taken_in(PG_FUNCTION_ARGS)
{
	int hold = cache_hold();
	List *targets = name_lookups_open(fcinfo->flinfo, fcinfo->args[1]);
	Oid holder = InvalidOid;
	ListCell *cell;

	foreach (cell, PG_ARGISNULL(0) ? NIL : targets)
	{
		NameLookup *target = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (name_lookup_is_taken(target, PG_GETARG_DATUM(0)))
		{
			holder = target->lookup.resolved_relid;
			break;
		}
	}
	cache_release(hold);
	if (!OidIsValid(holder))
		PG_RETURN_NULL();
	PG_RETURN_OID(holder);
}

/*
 * username_bloom.might_contain(name): asks the default filter, never the index
 */
Datum
username_bloom_might_contain(PG_FUNCTION_ARGS)
{
	return answer_one(fcinfo, DEFAULT_FORM, lookup_might_contain);
}

/* username_bloom.might_contain(target, key...): asks the filter alone */
Datum
username_bloom_might_contain_in(PG_FUNCTION_ARGS)
{
	return answer_one(fcinfo, TARGET_FORM, lookup_might_contain);
}
