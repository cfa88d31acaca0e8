/*
 * suggest.c
 *		The SQL functions that suggest free variations of a name.
 *
 * These check and convert their arguments for suggest/variations.c.  Each locks
 * its tables and checks privileges as a SELECT does.
 */
#include "postgres.h"

#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/tuplestore.h"

#include "base/compat.h"
#include "lookup/name_lookup.h"
#include "suggest/variations.h"

SQL_FUNCTION(username_suggest);
SQL_FUNCTION(username_suggest_in);

#define MAX_COUNT 100
#define MAX_NAME_BYTES 1000
#define MAX_SEPARATORS 8

/* The column called "username", or else the only one that holds strings */
static int
name_column(const IndexDef *def)
{
	int strings = 0;
	int found = 0;

	for (int i = 0; i < def->key_input_count; i++)
	{
		if (TypeCategory(def->columns[i].base_type) != TYPCATEGORY_STRING)
			continue;
		if (strcmp(def->columns[i].name, USUAL_NAME_COLUMN) == 0)
			return i;
		strings++;
		found = i;
	}
	if (strings != 1)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot tell which column of index \"%s\" holds the name",
				   def->name),
			errhint(
				"The key must read one string column, or one that is called username."));
	return found;
}

/* Sets the key's columns other than the name's, from other_keys. */
static void
set_other_columns(NameLookup *target, ArrayType *others)
{
	const IndexDef *def = target->lookup.target->def;
	Datum *values = NULL;
	bool *isnull = NULL;
	int count = 0;

	if (others != NULL)
		deconstruct_array(others, TEXTOID, -1, false, TYPALIGN_INT, &values,
						  &isnull, &count);
	if (count != def->key_input_count - 1)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("index \"%s\" needs %d other_keys, not %d", def->name,
				   def->key_input_count - 1, count),
			errhint(
				"Pass a value for each of %s, except the one that holds the name.",
				index_def_format_inputs(def)));

	for (int i = 0; i < count; i++)
	{
		int column = i < target->column ? i : i + 1;
		NullableDatum value = {values[i], isnull[i]};
		ArgCast cast;

		arg_cast_init(&cast, TEXTOID, &def->columns[column]);
		arg_cast_apply(&cast, &value);
		key_set_column(&target->lookup.evaluator, column, value.value,
					   value.isnull);
	}
}

static char *
name_argument(Datum name)
{
	if (toast_raw_datum_size(name) > VARHDRSZ + MAX_NAME_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("name is longer than %d bytes", MAX_NAME_BYTES),
				errhint("Shorten it before asking for suggestions."));
	return TextDatumGetCString(name);
}

static int
count_argument(NullableDatum count)
{
	if (count.isnull || DatumGetInt32(count.value) < 0 ||
		DatumGetInt32(count.value) > MAX_COUNT)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("count is out of range"),
				errhint("Use a count from 0 to %d.", MAX_COUNT));
	return DatumGetInt32(count.value);
}

static int
max_length_argument(NullableDatum length)
{
	if (length.isnull)
		return PG_INT32_MAX;
	if (DatumGetInt32(length.value) < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_length must be at least 1"),
				errhint("Pass NULL to be limited only by the columns."));
	return DatumGetInt32(length.value);
}

/*
 * Returns each character of the argument as a C string; NULL has none.  Refuses
 * one that a reader could not tell from the name or the number.
 */
static List *
separators_argument(NullableDatum argument)
{
	const char *string =
		argument.isnull ? "" : TextDatumGetCString(argument.value);
	List *separators = NIL;

	for (const char *at = string; *at != '\0';)
	{
		int length =
			pg_mbcharcliplen(at, (int) strnlen(at, MAX_MULTIBYTE_CHAR_LEN), 1);

		if (list_length(separators) == MAX_SEPARATORS)
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there are more than %d separators", MAX_SEPARATORS),
				errhint("Each character of the argument is one separator."));
		if (isdigit((unsigned char) *at) || pg_dsplen(at) <= 0)
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg(
					"separator %d is a digit, a control character or a combining mark",
					list_length(separators) + 1),
				errhint("Each character of the argument is one separator."));
		separators = lappend(separators, pnstrdup(at, length));
		at += length;
	}
	return separators;
}

/* Adds a name's variations to the function's result. */
static void
return_variations(FunctionCallInfo fcinfo, const char *name, List *targets,
				  const VariationRules *rules)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	List *variations = variations_find(name, targets, rules);
	ListCell *cell;

	foreach (cell, variations)
		tuplestore_putvalues(result->setResult, result->setDesc,
							 &(Datum){PointerGetDatum(lfirst(cell))},
							 &(bool){false});
}

/* username_suggest(name, count, target, other_keys, separators) */
Datum
username_suggest(PG_FUNCTION_ARGS)
{
	VariationRules rules = {.max_characters = PG_INT32_MAX};
	NameLookup target = {0};
	const IndexDef *def;
	const char *name;
	int hold;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (PG_ARGISNULL(0))
		PG_RETURN_VOID();
	rules.count = count_argument(fcinfo->args[1]);
	name = name_argument(PG_GETARG_DATUM(0));
	rules.separators = separators_argument(fcinfo->args[4]);

	hold = cache_hold();
	lookup_reopen(&target.lookup,
				  PG_ARGISNULL(2) ? DEFAULT_TARGET
								  : target_argument(PG_GETARG_OID(2)),
				  CurrentMemoryContext);
	def = target.lookup.target->def;
	target.column = name_column(def);
	set_other_columns(&target,
					  PG_ARGISNULL(3) ? NULL : PG_GETARG_ARRAYTYPE_P(3));
	arg_cast_init(&target.cast, TEXTOID, &def->columns[target.column]);
	return_variations(fcinfo, name, list_make1(&target), &rules);
	cache_release(hold);
	PG_RETURN_VOID();
}

/* username_suggest_in(name, targets, count, pattern, max_length, separators) */
Datum
username_suggest_in(PG_FUNCTION_ARGS)
{
	const char *name = PG_ARGISNULL(0) ? "" : name_argument(PG_GETARG_DATUM(0));
	VariationRules rules = {0};
	List *targets;
	ListCell *cell;
	int hold;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	rules.count = count_argument(fcinfo->args[2]);
	rules.pattern = PG_ARGISNULL(3) ? NULL : PG_GETARG_TEXT_PP(3);
	rules.max_characters = max_length_argument(fcinfo->args[4]);
	rules.separators = separators_argument(fcinfo->args[5]);

	hold = cache_hold();
	targets = name_lookups_open(fcinfo->flinfo, fcinfo->args[1]);
	foreach (cell, targets)
	{
		NameLookup *target = lfirst(cell);

		target->column = name_column(target->lookup.target->def);
	}
	return_variations(fcinfo, name, targets, &rules);
	cache_release(hold);
	PG_RETURN_VOID();
}
