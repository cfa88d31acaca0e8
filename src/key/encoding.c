/*
 * encoding.c
 *		From a key's values to bytes that are the same for all equal keys.
 *
 * Lookups, the trigger, builds and WAL replay all come through here, which is
 * what makes them agree.  Different keys may share their bytes: that is only
 * a false positive.  Saved and exported filters depend on these encodings.
 */
#include "postgres.h"

#include "access/tupmacs.h"
#include "utils/builtins.h"

#include "key/encoding.h"

bool
encoding_is_bytewise(const KeyLayout *layout)
{
	for (int i = 0; i < layout->part_count; i++)
	{
		if (OidIsValid(layout->parts[i].hash_function))
			return false;
	}
	return true;
}

static inline bool
is_one_string(const KeyLayout *layout)
{
	return layout->part_count == 1 && layout->parts[0].length == -1 &&
		   !OidIsValid(layout->parts[0].hash_function);
}

void
encoding_init(KeyEncoder *encoder, const KeyLayout *layout,
			  MemoryContext context)
{
	*encoder = (KeyEncoder){.layout = layout, .context = context};
	encoder->is_plain_string =
		is_one_string(layout) && !layout->parts[0].padded;
}

static inline KeyBytes
string_bytes(const PartLayout *part, Datum value)
{
	struct varlena *string = (struct varlena *) DatumGetPointer(value);
	KeyBytes bytes;

	if (unlikely(VARATT_IS_COMPRESSED(string) || VARATT_IS_EXTERNAL(string)))
		string = pg_detoast_datum_packed(string);
	bytes = (KeyBytes){VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string)};

	if (part->padded)
	{
		while (bytes.length > 0 && bytes.data[bytes.length - 1] == ' ')
			bytes.length--;
	}
	return bytes;
}

static Datum
equality_hash(KeyEncoder *encoder, int part_number, Datum value)
{
	const PartLayout *part = &encoder->layout->parts[part_number];
	FmgrInfo *function;

	if (encoder->hash_functions == NULL)
		encoder->hash_functions = MemoryContextAllocZero(
			encoder->context, encoder->layout->part_count * sizeof(FmgrInfo));
	function = &encoder->hash_functions[part_number];
	if (!OidIsValid(function->fn_oid))
		fmgr_info_cxt(part->hash_function, function, encoder->context);

	/* Under a nondeterministic collation, char(n)'s own hash counts padding. */
	if (part->padded)
	{
		KeyBytes trimmed = string_bytes(part, value);

		value = PointerGetDatum(
			cstring_to_text_with_len(trimmed.data, (int) trimmed.length));
	}
	return FunctionCall2Coll(function, part->collation, value,
							 Int64GetDatum(0));
}

static void
append_part(KeyEncoder *encoder, int part_number, Datum value)
{
	const PartLayout *part = &encoder->layout->parts[part_number];
	uint64 scalar;
	uint32 length;
	KeyBytes bytes;

	if (OidIsValid(part->hash_function))
	{
		scalar = DatumGetUInt64(equality_hash(encoder, part_number, value));
		bytes = (KeyBytes){(char *) &scalar, sizeof(scalar)};
	}
	else if (part->by_value)
	{
		/* The unused bits of a Datum depend on where it came from. */
		store_att_byval(&scalar, value, part->length);
		bytes = (KeyBytes){(char *) &scalar, part->length};
	}
	else if (part->length == -1)
		bytes = string_bytes(part, value);
	else if (part->length == -2) /* a name is stored as a C string */
		bytes =
			(KeyBytes){DatumGetCString(value), strlen(DatumGetCString(value))};
	else
		bytes = (KeyBytes){DatumGetPointer(value), part->length};

	length = bytes.length;
	appendBinaryStringInfoNT(&encoder->buffer, bytes.data, (int) length);
	appendBinaryStringInfoNT(&encoder->buffer, (char *) &length,
							 sizeof(length));
}

/* A key that is one string is its own encoding, which clients rely on. */
KeyBytes
encoding_of_any_key(KeyEncoder *encoder, const Key *key)
{
	const KeyLayout *layout = encoder->layout;

	if (is_one_string(layout) && !key->isnull[0])
		return string_bytes(&layout->parts[0], key->values[0]);

	if (encoder->buffer.data == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(encoder->context);

		initStringInfo(&encoder->buffer);
		MemoryContextSwitchTo(caller);
	}
	resetStringInfo(&encoder->buffer);
	for (int i = 0; i < layout->part_count; i++)
	{
		if (key->isnull[i])
			appendStringInfoCharMacro(&encoder->buffer, '\0');
		else
			append_part(encoder, i, key->values[i]);
	}
	return (KeyBytes){encoder->buffer.data, encoder->buffer.len};
}

/* Does the work of index_deform_tuple, as WAL replay has no TupleDesc. */
KeyBytes
encoding_of_entry(KeyEncoder *encoder, IndexTuple entry)
{
	const KeyLayout *layout = encoder->layout;
	const bits8 *nulls = (bits8 *) entry + sizeof(IndexTupleData);
	char *data = (char *) entry + IndexInfoFindDataOffset(entry->t_info);
	uintptr_t offset = 0;
	Key key;

	if (is_one_string(layout) && !IndexTupleHasNulls(entry))
		return string_bytes(&layout->parts[0], PointerGetDatum(data));

	for (int i = 0; i < layout->part_count; i++)
	{
		const PartLayout *part = &layout->parts[i];

		key.isnull[i] = IndexTupleHasNulls(entry) && att_isnull(i, nulls);
		if (key.isnull[i])
			continue;
		offset = att_align_pointer(offset, part->alignment, part->length,
								   data + offset);
		key.values[i] = fetch_att(data + offset, part->by_value, part->length);
		offset = att_addlength_pointer(offset, part->length, data + offset);
	}
	return encoding_of_any_key(encoder, &key);
}
