/*
 * encoding.c
 *		From a key's values to bytes that are the same for all equal keys.
 *
 * Lookups, the trigger, builds and WAL replay all encode keys here, which is
 * what makes them agree.  Different keys may have the same encoding: that only
 * causes a false positive.  Saved and exported filters depend on these
 * encodings.
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "utils/builtins.h"

#include "key/encoding.h"

/* True if no key column needs a hash function, and so no catalog access. */
bool
encoding_is_bytewise(const KeyLayout *layout)
{
	for (int i = 0; i < layout->column_count; i++)
	{
		if (OidIsValid(layout->columns[i].hash_function))
			return false;
	}
	return true;
}

static inline bool
is_one_string(const KeyLayout *layout)
{
	return layout->column_count == 1 && layout->columns[0].length == -1 &&
		   !OidIsValid(layout->columns[0].hash_function);
}

/* Is the key one column that encoding_of_scalar() can encode? */
static inline bool
is_one_scalar(const KeyLayout *layout)
{
	const KeyColumnLayout *column = &layout->columns[0];

	return layout->column_count == 1 && !OidIsValid(column->hash_function) &&
		   (column->by_value || column->length == UUID_LEN);
}

/* Sets up an encoder.  "layout" and "context" must last as long as it does. */
void
encoding_init(KeyEncoder *encoder, const KeyLayout *layout,
			  MemoryContext context)
{
	Assert(layout->column_count > 0 && layout->column_count <= INDEX_MAX_KEYS);
	*encoder = (KeyEncoder){.layout = layout, .context = context};
	encoder->is_plain_string =
		is_one_string(layout) && !layout->columns[0].padded;
	if (is_one_scalar(layout))
		encoder->scalar_length = layout->columns[0].length;
}

/* A varlena's bytes, detoasted, and without trailing spaces if it is char(n) */
static inline KeyBytes
string_bytes(const KeyColumnLayout *column, Datum value)
{
	struct varlena *string = (struct varlena *) DatumGetPointer(value);
	KeyBytes bytes;

	if (unlikely(VARATT_IS_COMPRESSED(string) || VARATT_IS_EXTERNAL(string)))
		string = pg_detoast_datum_packed(string);
	bytes = (KeyBytes){VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string)};

	if (column->padded)
	{
		while (bytes.length > 0 && bytes.data[bytes.length - 1] == ' ')
			bytes.length--;
	}
	return bytes;
}

/* Hashes a value with its type's hash function, so equal values hash alike. */
static Datum
equality_hash(KeyEncoder *encoder, int column_number, Datum value)
{
	const KeyColumnLayout *column = &encoder->layout->columns[column_number];
	FmgrInfo *function;

	if (encoder->hash_functions == NULL)
		encoder->hash_functions = MemoryContextAllocZero(
			encoder->context, encoder->layout->column_count * sizeof(FmgrInfo));
	function = &encoder->hash_functions[column_number];
	if (!OidIsValid(function->fn_oid))
		fmgr_info_cxt(column->hash_function, function, encoder->context);

	/* Under a nondeterministic collation, char(n)'s own hash counts padding. */
	if (column->padded)
	{
		KeyBytes trimmed = string_bytes(column, value);

		value = PointerGetDatum(
			cstring_to_text_with_len(trimmed.data, (int) trimmed.length));
	}
	return FunctionCall2Coll(function, column->collation, value,
							 Int64GetDatum(0));
}

/*
 * Appends one non-null key column to the buffer: its bytes, then their length.
 */
static void
append_column(KeyEncoder *encoder, int column_number, Datum value)
{
	const KeyColumnLayout *column = &encoder->layout->columns[column_number];
	uint64 scalar;
	uint32 length;
	KeyBytes bytes;

	if (OidIsValid(column->hash_function))
	{
		scalar = DatumGetUInt64(equality_hash(encoder, column_number, value));
		bytes = (KeyBytes){(char *) &scalar, sizeof(scalar)};
	}
	else if (column->by_value)
	{
		/* The unused bits of a Datum depend on where it came from. */
		store_att_byval(&scalar, value, column->length);
		bytes = (KeyBytes){(char *) &scalar, column->length};
	}
	else if (column->length == -1)
		bytes = string_bytes(column, value);
	else if (column->length == -2) /* a name is stored as a C string */
		bytes =
			(KeyBytes){DatumGetCString(value), strlen(DatumGetCString(value))};
	else
		bytes = (KeyBytes){DatumGetPointer(value), column->length};

	length = bytes.length;
	appendBinaryStringInfoNT(&encoder->buffer, bytes.data, (int) length);
	appendBinaryStringInfoNT(&encoder->buffer, (char *) &length,
							 sizeof(length));
}

/*
 * Encodes a key.  The result points into the key's value or the encoder's
 * buffer, so it lasts until the next call, and no longer than those values.
 * The buffer is in the encoder's context, and may outlast the KeyEncoder
 * itself. Detoasting and hashing allocate in the current memory context.
 *
 * A key that is one string is its own encoding, which clients rely on.
 */
KeyBytes
encoding_of_any_key(KeyEncoder *encoder, const Key *key)
{
	const KeyLayout *layout = encoder->layout;

	if (is_one_string(layout) && !key->isnull[0])
		return string_bytes(&layout->columns[0], key->values[0]);

	if (encoder->buffer.data == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(encoder->context);

		initStringInfo(&encoder->buffer);
		MemoryContextSwitchTo(caller);
	}

	/* This gives the same bytes as append_column(), but sooner. */
	if (is_one_scalar(layout) && !key->isnull[0])
		return encoding_of_scalar((ScalarBuffer *) encoder->buffer.data,
								  key->values[0], encoder->scalar_length);

	resetStringInfo(&encoder->buffer);
	for (int i = 0; i < layout->column_count; i++)
	{
		if (key->isnull[i])
			appendStringInfoCharMacro(&encoder->buffer, '\0');
		else
			append_column(encoder, i, key->values[i]);
	}
	return (KeyBytes){encoder->buffer.data, encoder->buffer.len};
}

/*
 * Like encoding_of_any_key(), for the key of an index tuple.  It cannot use
 * index_deform_tuple(), because WAL replay has no TupleDesc.
 */
KeyBytes
encoding_of_any_entry(KeyEncoder *encoder, IndexTuple entry)
{
	const KeyLayout *layout = encoder->layout;
	const uint8 *nulls = (uint8 *) entry + sizeof(IndexTupleData);
	char *data = (char *) entry + IndexInfoFindDataOffset(entry->t_info);
	uintptr_t offset = 0;
	Key key;

	for (int i = 0; i < layout->column_count; i++)
	{
		const KeyColumnLayout *column = &layout->columns[i];

		key.isnull[i] = IndexTupleHasNulls(entry) && att_isnull(i, nulls);
		if (key.isnull[i])
			continue;
		offset = att_align_pointer(offset, column->alignment, column->length,
								   data + offset);
		key.values[i] =
			fetch_att(data + offset, column->by_value, column->length);
		offset = att_addlength_pointer(offset, column->length, data + offset);
	}
	return encoding_of_any_key(encoder, &key);
}
