/*
 * encoding.h
 *		From a key's values to bytes that are the same for all equal keys.
 */
#ifndef ENCODING_H
#define ENCODING_H

#include "access/itup.h"
#include "access/tupmacs.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "utils/uuid.h"

#include "base/compat.h"

/* The values of an index's key columns, after its expressions */
typedef struct Key
{
	Datum values[INDEX_MAX_KEYS];
	bool isnull[INDEX_MAX_KEYS];
} Key;

typedef struct KeyBytes
{
	const char *data;
	size_t length;
} KeyBytes;

typedef struct KeyColumnLayout
{
	bool padded; /* trailing spaces do not count */

	/* Set if equal values can differ in more than trailing spaces */
	Oid hash_function;
	Oid collation;

	/* as stored in the index */
	int16 length;
	bool by_value;
	char alignment;
} KeyColumnLayout;

/*
 * How to encode an index's keys.  It holds no pointers, so it can be copied to
 * shared memory, and using it needs no catalog access unless a column has a
 * hash function.
 */
typedef struct KeyLayout
{
	int column_count;
	KeyColumnLayout columns[INDEX_MAX_KEYS];
} KeyLayout;

/* Room for the encoding of a scalar: a value passed by value, or a uuid */
typedef union ScalarBuffer
{
	char bytes[UUID_LEN + sizeof(uint32)];
	int64 force_alignment;
} ScalarBuffer;

typedef struct KeyEncoder
{
	const KeyLayout *layout;
	MemoryContext context;
	bool is_plain_string;	  /* one string, in which every byte counts */
	int16 scalar_length;	  /* of a key that is one scalar; otherwise 0 */
	FmgrInfo *hash_functions; /* these two are set up at first use */
	StringInfoData buffer;
} KeyEncoder;

/* The index tuple at an offset of a page.  The result points into the page. */
static inline IndexTuple
entry_at(Page page, OffsetNumber offset)
{
	return (IndexTuple) PageGetItem(page, PageGetItemId(page, offset));
}

extern bool encoding_is_bytewise(const KeyLayout *layout);

extern void encoding_init(KeyEncoder *encoder, const KeyLayout *layout,
						  MemoryContext context);

extern KeyBytes encoding_of_any_key(KeyEncoder *encoder, const Key *key);
extern KeyBytes encoding_of_any_entry(KeyEncoder *encoder, IndexTuple entry);

/*
 * Encodes a key that is one scalar and is not NULL.  "length" is its encoder's
 * scalar_length.  The result points into the buffer.
 */
static inline KeyBytes
encoding_of_scalar(ScalarBuffer *buffer, Datum value, uint32 length)
{
	if (length == UUID_LEN)
		memcpy(buffer->bytes, DatumGetPointer(value), UUID_LEN);
	else
		store_att_byval(buffer->bytes, value, (int) length);
	memcpy(buffer->bytes + length, &length, sizeof(length));
	return (KeyBytes){buffer->bytes, length + sizeof(length)};
}

/* The same as encoding_of_any_key, with the usual case inline */
static inline KeyBytes
encoding_of_key(KeyEncoder *encoder, const Key *key)
{
	const char *string = DatumGetPointer(key->values[0]);

	if (!encoder->is_plain_string || key->isnull[0] ||
		VARATT_IS_COMPRESSED(string) || VARATT_IS_EXTERNAL(string))
		return encoding_of_any_key(encoder, key);
	return (KeyBytes){VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string)};
}

/* The same as encoding_of_any_entry, with the usual case inline */
static inline KeyBytes
encoding_of_entry(KeyEncoder *encoder, IndexTuple entry)
{
	const char *string = (char *) entry + IndexInfoFindDataOffset(0);

	if (!encoder->is_plain_string || IndexTupleHasNulls(entry) ||
		VARATT_IS_COMPRESSED(string))
		return encoding_of_any_entry(encoder, entry);
	return (KeyBytes){VARDATA_ANY(string), VARSIZE_ANY_EXHDR(string)};
}

#endif /* ENCODING_H */
