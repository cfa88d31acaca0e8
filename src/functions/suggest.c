/*
 * suggest.c
 *		The SQL function that suggests free variations of a name.
 *
 * A variation is the name and a number, perhaps with a separator between.  They
 * are tried by the length of that suffix, in one batch per separator and number
 * of digits.  Past two digits a batch is only a sample, which bounds the work
 * however many variations are taken.
 */
#include "postgres.h"

#include <math.h>

#include "access/detoast.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "key/arg_cast.h"
#include "lookup/lookup.h"

PG_FUNCTION_INFO_V1(username_suggest);

#define MAX_COUNT 100
#define MAX_NAME_BYTES 1000
#define MAX_SEPARATORS 8
#define MAX_DIGITS 9
#define BATCH_SIZE 128

typedef struct Suggester
{
	Lookup lookup;
	int column; /* of the key, that takes the name */
	ArgCast cast;
	const char *name;
	int max_characters;
	int max_bytes;

	int wanted;
	List *keys; /* of the name itself and of each suggestion so far */
	ReturnSetInfo *result;
} Suggester;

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
		if (strcmp(def->columns[i].name, "username") == 0)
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

static void
set_length_limits(Suggester *suggester, const TableColumn *column)
{
	int32 typmod = column->typmod;
	Oid type = getBaseTypeAndTypmod(column->type, &typmod);
	bool limited =
		(type == VARCHAROID || type == BPCHAROID) && typmod >= VARHDRSZ;

	suggester->max_characters = limited ? typmod - VARHDRSZ : PG_INT32_MAX;
	suggester->max_bytes = type == NAMEOID ? NAMEDATALEN - 1 : PG_INT32_MAX;
}

/* Sets the key's columns other than the name's, from other_keys. */
static void
set_other_columns(Suggester *suggester, ArrayType *others)
{
	const IndexDef *def = suggester->lookup.target->def;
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
		int column = i < suggester->column ? i : i + 1;
		NullableDatum value = {values[i], isnull[i]};
		ArgCast cast;

		arg_cast_init(&cast, TEXTOID, &def->columns[column]);
		arg_cast_apply(&cast, &value);
		key_set_column(&suggester->lookup.evaluator, column, value.value,
					   value.isnull);
	}
}

/* Casts a name to the type of the column that holds names. */
static NullableDatum
column_value(const Suggester *suggester, const char *name)
{
	NullableDatum value = {CStringGetTextDatum(name), false};

	arg_cast_apply(&suggester->cast, &value);
	return value;
}

static bool
keys_are_equal(const IndexDef *def, const Key *a, const Key *b)
{
	for (int i = 0; i < def->layout.column_count; i++)
	{
		const KeyColumn *key_column = &def->key_columns[i];

		if (a->isnull[i] || b->isnull[i]
				? a->isnull[i] != b->isnull[i]
				: !DatumGetBool(OidFunctionCall2Coll(
					  key_column->equality_function, key_column->collation,
					  a->values[i], b->values[i])))
			return false;
	}
	return true;
}

/*
 * Remembers the value's key.  Returns false if it equals, by the index's
 * equality, a key that was remembered before.
 */
static bool
note_key(Suggester *suggester, NullableDatum value)
{
	KeyEvaluator *evaluator = &suggester->lookup.evaluator;
	Key *key = palloc(sizeof(Key));
	ListCell *cell;

	key_set_column(evaluator, suggester->column, value.value, value.isnull);
	key_compute(evaluator, key);
	foreach (cell, suggester->keys)
	{
		CHECK_FOR_INTERRUPTS();
		if (keys_are_equal(evaluator->def, key, lfirst(cell)))
			return false;
	}

	/* An expression's result need not outlast its next evaluation. */
	for (int i = 0; i < evaluator->def->layout.column_count; i++)
	{
		int16 length;
		bool by_value;

		get_typlenbyval(evaluator->def->key_columns[i].operand_type, &length,
						&by_value);
		if (!key->isnull[i])
			key->values[i] = datumCopy(key->values[i], by_value, length);
	}
	suggester->keys = lappend(suggester->keys, key);
	return true;
}

/* How many bytes of the name leave room for the suffix */
static int
stem_length(const Suggester *suggester, const char *separator, int digits)
{
	int characters =
		suggester->max_characters - pg_mbstrlen(separator) - digits;
	int length = (int) strlen(suggester->name);

	if (characters <= 0)
		return 0;
	return pg_mbcliplen(
		suggester->name, pg_mbcharcliplen(suggester->name, length, characters),
		suggester->max_bytes - (int) strlen(separator) - digits);
}

/*
 * Tries one batch of suffixes, and adds the free names to the result.  The
 * sample of numbers changes with each statement; a fixed one would be used up
 * for popular names.
 */
static void
suggest_from_batch(Suggester *suggester, const char *separator, int digits)
{
	int stem = stem_length(suggester, separator, digits);
	int lowest = (int) pow(10, digits - 1);
	int count = Min(9 * lowest, BATCH_SIZE);
	int stride = 9 * lowest / count;
	uint64 seed =
		hash_bytes_extended((const unsigned char *) suggester->name, stem,
							GetCurrentStatementStartTimestamp());
	char *names[BATCH_SIZE];
	NullableDatum values[BATCH_SIZE];
	Answer answers[BATCH_SIZE] = {ANSWER_PENDING};

	Assert(digits >= 1 && digits <= MAX_DIGITS);

	if (suggester->wanted == 0 || stem == 0)
		return;
	for (int i = 0; i < count; i++)
	{
		int number = lowest + i * stride +
					 (int) (hash_bytes_uint32_extended(i, seed) % stride);

		CHECK_FOR_INTERRUPTS();
		names[i] =
			psprintf("%.*s%s%d", stem, suggester->name, separator, number);
		values[i] = column_value(suggester, names[i]);
	}
	lookup_each(&suggester->lookup, suggester->column, values, count, answers);

	for (int i = 0; i < count && suggester->wanted > 0; i++)
	{
		if (answers[i] == ANSWER_FREE && note_key(suggester, values[i]))
		{
			tuplestore_putvalues(
				suggester->result->setResult, suggester->result->setDesc,
				&(Datum){CStringGetTextDatum(names[i])}, &(bool){false});
			suggester->wanted--;
		}
	}
}

static List *
split_separators(const char *text)
{
	List *separators = NIL;

	for (const char *at = text; *at != '\0';)
	{
		int length =
			pg_mbcharcliplen(at, (int) strnlen(at, MAX_MULTIBYTE_CHAR_LEN), 1);

		if (list_length(separators) == MAX_SEPARATORS)
			ereport(
				ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("there are more than %d separators", MAX_SEPARATORS),
				errhint("Each character of the argument is one separator."));
		separators = lappend(separators, pnstrdup(at, length));
		at += length;
	}
	return separators;
}

/*
 * username_suggest(): returns free variations of a name, shortest suffix first.
 * Locks the table and checks privileges as a SELECT does.
 */
Datum
username_suggest(PG_FUNCTION_ARGS)
{
	Suggester suggester = {.result = (ReturnSetInfo *) fcinfo->resultinfo};
	const IndexDef *def;
	List *separators;
	ListCell *cell;
	int hold;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (PG_ARGISNULL(0))
		PG_RETURN_VOID();
	if (PG_ARGISNULL(1) || PG_GETARG_INT32(1) < 0 ||
		PG_GETARG_INT32(1) > MAX_COUNT)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("count is out of range"),
				errhint("Use a count from 0 to %d.", MAX_COUNT));
	if (toast_raw_datum_size(PG_GETARG_DATUM(0)) > VARHDRSZ + MAX_NAME_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("name is longer than %d bytes", MAX_NAME_BYTES),
				errhint("Shorten it before asking for suggestions."));
	suggester.name = text_to_cstring(PG_GETARG_TEXT_PP(0));
	suggester.wanted = PG_GETARG_INT32(1);
	separators = PG_ARGISNULL(4)
					 ? NIL
					 : split_separators(text_to_cstring(PG_GETARG_TEXT_PP(4)));

	hold = cache_hold();
	lookup_reopen(&suggester.lookup,
				  PG_ARGISNULL(2) ? DEFAULT_TARGET
								  : target_argument(PG_GETARG_OID(2)),
				  CurrentMemoryContext);
	def = suggester.lookup.target->def;
	suggester.column = name_column(def);
	set_length_limits(&suggester, &def->columns[suggester.column]);
	set_other_columns(&suggester,
					  PG_ARGISNULL(3) ? NULL : PG_GETARG_ARRAYTYPE_P(3));
	arg_cast_init(&suggester.cast, TEXTOID, &def->columns[suggester.column]);
	note_key(&suggester, column_value(&suggester, suggester.name));

	for (int length = 1; length <= MAX_DIGITS; length++)
	{
		suggest_from_batch(&suggester, "", length);
		foreach (cell, length > 1 ? separators : NIL)
			suggest_from_batch(&suggester, lfirst(cell), length - 1);
	}
	cache_release(hold);
	PG_RETURN_VOID();
}
