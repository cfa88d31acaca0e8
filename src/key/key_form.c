/*
 * key_form.c
 *		Telling a client how to compute an index's keys.
 *
 * A key form describes what key_eval.c and encoding.c do with a lookup's
 * values.  Its numbers are published in docs/export-format.md.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/fmgroids.h"

#include "key/index_compile.h"
#include "key/key_form.h"

/* One string */
#define KEY_IS_UTF8 1
#define KEY_ONLY_IF_ASCII 2
#define KEY_LOWER_CASE 4
#define KEY_TRIM_SPACES 8

/* Any other key */
#define KEY_HAS_COLUMNS 16
#define FIRST_COLUMN_BIT 8
#define BITS_PER_COLUMN 4
#define MAX_COLUMNS 6

typedef enum ColumnKind
{
	COLUMN_STRING = 1,
	COLUMN_PADDED_STRING = 2,
	COLUMN_LOWER = 3,
	COLUMN_UPPER = 4,
	COLUMN_INT2 = 5,
	COLUMN_INT4 = 6,
	COLUMN_INT8 = 7,
	COLUMN_UUID = 8,

	/* Why a client cannot compute the column */
	COLUMN_OTHER_EXPRESSION = 12,
	COLUMN_OTHER_CASE_MAPPING = 13,
	COLUMN_NOT_BYTEWISE = 14,
	COLUMN_OTHER_TYPE = 15
} ColumnKind;

static bool
is_string(Oid type)
{
	return type == TEXTOID || type == VARCHAROID || type == BPCHAROID;
}

/* The kind of a key column that is a table column, unchanged */
static ColumnKind
plain_kind(Oid type, const KeyColumnLayout *layout)
{
	if (is_string(type) && layout->length == -1)
		return layout->padded ? COLUMN_PADDED_STRING : COLUMN_STRING;
	if (type == INT2OID)
		return COLUMN_INT2;
	if (type == INT4OID)
		return COLUMN_INT4;
	if (type == INT8OID)
		return COLUMN_INT8;
	return type == UUIDOID ? COLUMN_UUID : COLUMN_OTHER_TYPE;
}

/* A client makes key column n from a lookup's value n, and from no other. */
static ColumnKind
column_kind(const IndexDef *def, int n)
{
	const KeyColumn *key_column = &def->key_columns[n];
	const KeyColumnLayout *layout = &def->layout.columns[n];
	const FuncExpr *call = (FuncExpr *) key_column->compiled;

	if (OidIsValid(layout->hash_function))
		return COLUMN_NOT_BYTEWISE;
	if (key_column->plain_column == n)
		return plain_kind(def->columns[n].base_type, layout);

	if (!IsA(call, FuncExpr) ||
		(call->funcid != F_LOWER_TEXT && call->funcid != F_UPPER_TEXT) ||
		index_def_column_of(linitial(call->args)) != n)
		return COLUMN_OTHER_EXPRESSION;
	if (!is_string(def->columns[n].base_type) || layout->padded)
		return COLUMN_OTHER_TYPE;
	if (!case_mapping_is_plain(call))
		return COLUMN_OTHER_CASE_MAPPING;
	return call->funcid == F_LOWER_TEXT ? COLUMN_LOWER : COLUMN_UPPER;
}

/* The form of a key that is one string or lower() of it; 0 for any other */
static uint32
string_form(const IndexDef *def)
{
	const KeyColumn *key_column = &def->key_columns[0];
	uint32 form = KEY_IS_UTF8;

	if (def->layout.column_count != 1 || !encoding_is_bytewise(&def->layout) ||
		(key_column->plain_column < 0 && key_column->lower_column < 0) ||
		!is_string(def->columns[0].base_type))
		return 0;
	if (key_column->lower_column >= 0)
		form |= KEY_LOWER_CASE | KEY_ONLY_IF_ASCII;
	if (def->layout.columns[0].padded)
		form |= KEY_TRIM_SPACES;
	return form;
}

/* The form that lists each key column's kind; 0 if it cannot be used */
static uint32
columns_form(const IndexDef *def)
{
	uint32 form = KEY_HAS_COLUMNS;

	/* Integers and lengths are hashed in the server's byte order. */
#ifdef WORDS_BIGENDIAN
	return 0;
#endif
	if (def->layout.column_count > MAX_COLUMNS)
		return 0;

	/* The format gives this key the form 0. */
	if (def->layout.column_count == 1 &&
		column_kind(def, 0) == COLUMN_OTHER_EXPRESSION)
		return 0;

	for (int i = 0; i < def->layout.column_count; i++)
		form |= (uint32) column_kind(def, i)
				<< (FIRST_COLUMN_BIT + i * BITS_PER_COLUMN);
	return form;
}

/*
 * Returns the key_form field of an export's header.  index_def_compile() must
 * have been called on "def".
 */
uint32
key_form(const IndexDef *def)
{
	uint32 form = string_form(def);

	Assert(def->key_columns[0].compiled != NULL);

	if (form == 0)
		form = columns_form(def);
	if (form != 0 && GetDatabaseEncoding() != PG_UTF8)
		form |= KEY_ONLY_IF_ASCII;
	return form;
}
