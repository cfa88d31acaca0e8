/*
 * variations.c
 *		Finding variations of a name that are free in several targets.
 *
 * A variation is a stem and a number, perhaps with a separator between.  The
 * stem is as much of the name as fits.  Variations are tried by the length of
 * their suffix, in one batch per separator and number of digits.  Past two
 * digits a batch is only a sample, which bounds the work however many are taken
 * or fail to match the pattern.
 */
#include "postgres.h"

#include <math.h>

#include "access/xact.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "lookup/name_lookup.h"
#include "suggest/characters.h"
#include "suggest/variations.h"

#define MAX_SUFFIX_LENGTH 9
#define BATCH_SIZE 128

/* Read as separators at the end of a stem, whichever ones the caller passed */
#define USUAL_SEPARATORS "_-."

typedef struct Search
{
	const VariationRules *rules;
	List *targets; /* NameLookups */
	TrimmedText name;
	int max_characters;
	int max_bytes;

	MemoryContext batch_context;  /* current during the search */
	MemoryContext result_context; /* holds the two lists below */

	List *found; /* text values */

	/* For the name and each of those, an array of its Key in each target */
	List *keys;
} Search;

/* Lowers the search's limits to those of the column that takes the name. */
static void
fit_column(Search *search, const NameLookup *target)
{
	const TableColumn *column =
		&target->lookup.target->def->columns[target->column];
	int32 typmod = column->typmod;
	Oid type = getBaseTypeAndTypmod(column->type, &typmod);

	if ((type == VARCHAROID || type == BPCHAROID) && typmod >= VARHDRSZ)
		search->max_characters = Min(search->max_characters, typmod - VARHDRSZ);
	if (type == NAMEOID)
		search->max_bytes = NAMEDATALEN - 1;
}

/* Computes a name's key, which lasts until the target's next, or a reset. */
static void
compute_key(NameLookup *target, text *name, Key *key)
{
	KeyEvaluator *evaluator = &target->lookup.evaluator;
	NullableDatum value = name_lookup_value(target, PointerGetDatum(name));

	key_set_column(evaluator, target->column, value.value, value.isnull);
	key_compute(evaluator, key);
}

/* Copies a key, and its values into the current memory context. */
static Key
copy_key(const IndexDef *def, const Key *key)
{
	Key copy = *key;

	for (int i = 0; i < def->layout.column_count; i++)
	{
		int16 length;
		bool by_value;

		get_typlenbyval(def->key_columns[i].operand_type, &length, &by_value);
		if (!key->isnull[i])
			copy.values[i] = datumCopy(key->values[i], by_value, length);
	}
	return copy;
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
 * Remembers a name's keys.  Returns false instead if any target's index calls
 * it equal to a name that was remembered before.
 */
static bool
remember_keys(Search *search, text *name)
{
	int count = list_length(search->targets);
	Key *keys = palloc(count * sizeof(Key));
	Key *kept;
	MemoryContext caller;

	for (int i = 0; i < count; i++)
	{
		NameLookup *target = list_nth(search->targets, i);
		ListCell *cell;

		compute_key(target, name, &keys[i]);
		foreach (cell, search->keys)
		{
			const Key *earlier = lfirst(cell);

			CHECK_FOR_INTERRUPTS();
			if (keys_are_equal(target->lookup.target->def, &keys[i],
							   &earlier[i]))
				return false;
		}
	}

	caller = MemoryContextSwitchTo(search->result_context);
	kept = palloc(count * sizeof(Key));
	for (int i = 0; i < count; i++)
	{
		const NameLookup *target = list_nth(search->targets, i);

		kept[i] = copy_key(target->lookup.target->def, &keys[i]);
	}
	search->keys = lappend(search->keys, kept);
	MemoryContextSwitchTo(caller);
	return true;
}

static void
add_found(Search *search, text *name)
{
	MemoryContext caller = MemoryContextSwitchTo(search->result_context);

	search->found =
		lappend(search->found, DatumGetTextPCopy(PointerGetDatum(name)));
	MemoryContextSwitchTo(caller);
}

/* Matches as "~" does, under the database's collation. */
static bool
matches_pattern(const VariationRules *rules, text *name)
{
	return rules->pattern == NULL ||
		   DatumGetBool(DirectFunctionCall2Coll(
			   textregexeq, DEFAULT_COLLATION_OID, PointerGetDatum(name),
			   PointerGetDatum(rules->pattern)));
}

/* Removes the names that the target holds, and returns how many are left. */
static int
keep_free_names(NameLookup *target, text **names, int count)
{
	NullableDatum values[BATCH_SIZE];
	Answer answers[BATCH_SIZE] = {ANSWER_PENDING};
	int kept = 0;

	Assert(count <= BATCH_SIZE);

	if (count == 0)
		return 0;
	for (int i = 0; i < count; i++)
		values[i] = name_lookup_value(target, PointerGetDatum(names[i]));
	lookup_each(&target->lookup, target->column, values, count, answers);
	for (int i = 0; i < count; i++)
	{
		if (answers[i] == ANSWER_FREE)
			names[kept++] = names[i];
	}
	return kept;
}

/*
 * Tries one batch of numbers, and adds the free names to search->found.  The
 * sample changes with each statement; a fixed one would be used up for popular
 * names.
 */
static void
try_batch(Search *search, int stem, const char *separator, int digits)
{
	int lowest = (int) pow(10, digits - 1);
	int numbers = Min(9 * lowest, BATCH_SIZE);
	int stride = 9 * lowest / numbers;
	uint64 seed =
		hash_bytes_extended((const unsigned char *) search->name.bytes, stem,
							GetCurrentStatementStartTimestamp());
	text *names[BATCH_SIZE];
	int count = 0;
	ListCell *cell;

	Assert(digits >= 1 && digits <= MAX_SUFFIX_LENGTH);

	for (int i = 0; i < numbers; i++)
	{
		int number = lowest + i * stride +
					 (int) (hash_bytes_uint32_extended(i, seed) % stride);

		CHECK_FOR_INTERRUPTS();
		names[count] = cstring_to_text(
			psprintf("%.*s%s%d", stem, search->name.bytes, separator, number));
		if (matches_pattern(search->rules, names[count]))
			count++;
	}
	foreach (cell, search->targets)
		count = keep_free_names(lfirst(cell), names, count);

	for (int i = 0;
		 i < count && list_length(search->found) < search->rules->count; i++)
	{
		if (remember_keys(search, names[i]))
			add_found(search, names[i]);
	}
	MemoryContextReset(search->batch_context);
}

/* How many bytes of the name leave room for the suffix */
static int
stem_length(const Search *search, const char *separator, int digits)
{
	const TrimmedText *name = &search->name;
	int characters = search->max_characters - pg_mbstrlen(separator) - digits;

	if (characters <= 0)
		return 0;
	return characters_clip(
		name, Min(pg_mbcharcliplen(name->bytes, name->length, characters),
				  search->max_bytes - (int) strlen(separator) - digits));
}

/*
 * True if the stem's last character is a separator, so that another would
 * double it.
 */
static bool
ends_in_separator(const Search *search, int stem)
{
	const char *name = search->name.bytes;
	int last = pg_mbcliplen(name, stem, stem - 1);
	ListCell *cell;

	foreach (cell, search->rules->separators)
	{
		if (strncmp(name + last, lfirst(cell), stem - last) == 0)
			return true;
	}
	return strchr(USUAL_SEPARATORS, name[last]) != NULL;
}

/*
 * Tries the suffixes of one separator and number of digits, if they belong in
 * this pass.  A number right after a digit waits for the last pass, so that
 * john1990_1 comes before john19901.
 */
static void
try_suffixes(Search *search, const char *separator, int digits, bool last_pass)
{
	int stem;
	bool put_off;

	if (list_length(search->found) == search->rules->count)
		return;
	stem = stem_length(search, separator, digits);
	if (stem == 0 || (*separator != '\0' && ends_in_separator(search, stem)))
		return;
	put_off = *separator == '\0' &&
			  isdigit((unsigned char) search->name.bytes[stem - 1]);
	if (put_off == last_pass)
		try_batch(search, stem, separator, digits);
}

static void
run_pass(Search *search, bool last_pass)
{
	for (int length = 1; length <= MAX_SUFFIX_LENGTH; length++)
	{
		ListCell *cell;

		try_suffixes(search, "", length, last_pass);
		foreach (cell, length > 1 ? search->rules->separators : NIL)
			try_suffixes(search, lfirst(cell), length - 1, last_pass);
	}
}

/*
 * Returns up to rules->count variations of a name, best first, as text values
 * in the current memory context.  Each fits and is free in all of the targets,
 * which are open NameLookups with their other columns set.  No target's index
 * calls two of them equal, or one of them equal to the name.
 */
List *
variations_find(const char *name, List *targets, const VariationRules *rules)
{
	Search search = {.rules = rules,
					 .targets = targets,
					 .name = characters_trim(name),
					 .max_characters = rules->max_characters,
					 .max_bytes = PG_INT32_MAX,
					 .result_context = CurrentMemoryContext};
	ListCell *cell;

	/* An invalid pattern is an error even if there is nothing to match. */
	(void) matches_pattern(rules, cstring_to_text(""));

	if (search.name.length == 0)
		return NIL;

	foreach (cell, targets)
		fit_column(&search, lfirst(cell));

	search.batch_context =
		AllocSetContextCreate(CurrentMemoryContext, "username_bloom variations",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(search.batch_context);
	remember_keys(&search, cstring_to_text_with_len(search.name.bytes,
													search.name.length));
	run_pass(&search, false);
	run_pass(&search, true);
	MemoryContextSwitchTo(search.result_context);
	MemoryContextDelete(search.batch_context);
	return search.found;
}
