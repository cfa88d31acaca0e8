/*
 * export.c
 *		Local copies of a filter: the export, and the changes since.
 *
 * An export first has writers journal their hashes, then notes the journal's
 * position, and only then copies the bits.  A writer sets bits before it
 * journals, so each key is in the bits, or past that position, or both.
 *
 * The format is described in docs/export-format.md.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "port/pg_bswap.h"

#include "shmem/filter_access.h"
#include "shmem/journal.h"
#include "lookup/target.h"

PG_FUNCTION_INFO_V1(username_bloom_export);
PG_FUNCTION_INFO_V1(username_bloom_changes);

#define EXPORT_VERSION 1
#define BLOCKS_PER_CHUNK 16384

/* What a client must do to a name to get the bytes that were hashed */
#define KEY_IS_UTF8 1
#define KEY_ONLY_IF_ASCII 2
#define KEY_LOWER_CASE 4
#define KEY_TRIM_SPACES 8

#ifdef WORDS_BIGENDIAN
#define little_endian32(x) pg_bswap32(x)
#define little_endian64(x) pg_bswap64(x)
#else
#define little_endian32(x) (x)
#define little_endian64(x) (x)
#endif

typedef struct Cursor
{
	uint64 epoch;
	uint64 position;
} Cursor;

typedef struct Header
{
	char magic[8];
	uint32 version;
	uint32 key_form;
	uint64 seed;
	uint64 blocks;
	uint32 hashes;
	uint32 blocks_per_chunk;
	Cursor cursor;
} Header;

StaticAssertDecl(sizeof(Header) == 56, "the header must have no padding");

static Target *
open_whole_filter(Oid relid, const char *action)
{
	Target *target = target_open(target_argument(relid));

	resolve_require_filter(&target->resolved);
	target_refuse_row_security(target, action);
	return target;
}

static uint32
key_form(const IndexDef *def)
{
	const KeyColumn *key_column = &def->key_columns[0];
	Oid type = def->columns[0].base_type;
	uint32 form = KEY_IS_UTF8;

	if (def->layout.column_count != 1 || !encoding_is_bytewise(&def->layout) ||
		(key_column->plain_column < 0 && key_column->lower_column < 0) ||
		(type != TEXTOID && type != VARCHAROID && type != BPCHAROID))
		return 0;
	if (key_column->lower_column >= 0)
		form |= KEY_LOWER_CASE | KEY_ONLY_IF_ASCII;
	if (GetDatabaseEncoding() != PG_UTF8)
		form |= KEY_ONLY_IF_ASCII;
	if (def->layout.columns[0].padded)
		form |= KEY_TRIM_SPACES;
	return form;
}

/* Leaves room for a checksum. */
static bytea *
bytes_of(const void *data, size_t length)
{
	bytea *bytes = palloc(VARHDRSZ + length + sizeof(uint64));

	SET_VARSIZE(bytes, VARHDRSZ + length);
	memcpy(VARDATA(bytes), data, length);
	return bytes;
}

static bytea *
bytes_of_words(const void *words, size_t length)
{
	bytea *bytes = bytes_of(words, length);

#ifdef WORDS_BIGENDIAN
	for (char *at = VARDATA(bytes); at < VARDATA(bytes) + length;
		 at += sizeof(uint64))
	{
		uint64 word;

		memcpy(&word, at, sizeof(word));
		word = little_endian64(word);
		memcpy(at, &word, sizeof(word));
	}
#endif
	return bytes;
}

static bytea *
with_checksum(bytea *chunk, uint64 seed)
{
	size_t length = VARSIZE(chunk) - VARHDRSZ;
	uint64 checksum = little_endian64(
		bloom_hash(&(Bloom){.seed = seed}, VARDATA(chunk), length));

	memcpy(VARDATA(chunk) + length, &checksum, sizeof(checksum));
	SET_VARSIZE(chunk, VARHDRSZ + length + sizeof(checksum));
	return chunk;
}

static bytea *
begin_export(Oid relid, Filter *exported)
{
	Target *target = open_whole_filter(relid, "export");
	const Filter *filter = &target->cached.filter;
	Header header;

	for (;;)
	{
		if (!cached_filter_is_ready(&target->cached))
			ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
					errmsg("the filter of index \"%s\" is not ready",
						   target->def->name),
					errhint("The view username_bloom.filters says why."));
		if (filter->journal_epoch != 0)
			break;
		registry_start_journal(filter->id);
	}
	*exported = *filter;

	header = (Header){
		.magic = {'U', 'B', 'L', 'O', 'O', 'M', 'E', 'X'},
		.version = little_endian32(EXPORT_VERSION),
		.key_form = little_endian32(key_form(target->def)),
		.seed = little_endian64(filter->current.seed),
		.blocks = little_endian64(filter->current.size.blocks),
		.hashes = little_endian32(filter->current.size.hashes),
		.blocks_per_chunk = little_endian32(BLOCKS_PER_CHUNK),
		.cursor = {filter->journal_epoch, journal_position(filter->slot)},
	};
	return with_checksum(bytes_of(&header, sizeof(header)), 0);
}

/* Chunks of bits are numbered from 1.  Returns NULL after the last. */
static bytea *
export_chunk(const Filter *exported, uint64 number)
{
	const Bloom *bits = &exported->current;
	uint64 first = (number - 1) * BLOCKS_PER_CHUNK;
	bytea *chunk;
	Filter now;

	if (first >= bits->size.blocks)
		return NULL;
	chunk = bytes_of_words((char *) bits->words + first * BLOOM_BLOCK_BYTES,
						   Min(BLOCKS_PER_CHUNK, bits->size.blocks - first) *
							   BLOOM_BLOCK_BYTES);

	/* The epoch ends when the bits are released, before they can be reused. */
	registry_read(exported->id, &now);
	if (now.journal_epoch != exported->journal_epoch)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the filter was replaced during the export"),
				errhint("Export it again."));
	return with_checksum(chunk, bits->seed + number);
}

Datum
username_bloom_export(PG_FUNCTION_ARGS)
{
	FuncCallContext *call;
	bytea *chunk;

	if (SRF_IS_FIRSTCALL())
	{
		call = SRF_FIRSTCALL_INIT();
		call->user_fctx =
			MemoryContextAlloc(call->multi_call_memory_ctx, sizeof(Filter));
	}
	call = SRF_PERCALL_SETUP();
	chunk = call->call_cntr == 0
				? begin_export(PG_GETARG_OID(0), call->user_fctx)
				: export_chunk(call->user_fctx, call->call_cntr);
	if (chunk == NULL)
		SRF_RETURN_DONE(call);
	SRF_RETURN_NEXT(call, PointerGetDatum(chunk));
}

/* Moves the cursor on.  Returns NULL if the copy must be loaded again. */
static bytea *
hashes_since(Target *target, Cursor *cursor)
{
	const Filter *filter = &target->cached.filter;
	uint64 from = cursor->position;
	uint64 *hashes;
	size_t length;

	if (!cached_filter_is_ready(&target->cached) ||
		filter->journal_epoch == 0 || filter->journal_epoch != cursor->epoch)
		return NULL;
	cursor->position = journal_position(filter->slot);
	if (from > cursor->position || cursor->position - from > JOURNAL_ENTRIES)
		return NULL;

	length = (cursor->position - from) * sizeof(uint64);
	hashes = palloc(length);
	return journal_read(filter->slot, from, cursor->position, hashes)
			   ? bytes_of_words(hashes, length)
			   : NULL;
}

Datum
username_bloom_changes(PG_FUNCTION_ARGS)
{
	Target *target = open_whole_filter(PG_GETARG_OID(0), "follow");
	bytea *since = PG_GETARG_BYTEA_PP(1);
	Datum values[3];
	bool isnull[3] = {0};
	TupleDesc description;
	Cursor cursor;
	bytea *hashes;

	if (VARSIZE_ANY_EXHDR(since) != sizeof(Cursor))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("a cursor must be %zu bytes long", sizeof(Cursor)),
			errhint("Take it from an export's header, or from the last call."));
	memcpy(&cursor, VARDATA_ANY(since), sizeof(Cursor));

	hashes = hashes_since(target, &cursor);
	values[0] = BoolGetDatum(hashes == NULL);
	values[1] = PointerGetDatum(bytes_of(&cursor, sizeof(Cursor)));
	values[2] = PointerGetDatum(hashes);
	isnull[1] = isnull[2] = hashes == NULL;

	get_call_result_type(fcinfo, NULL, &description);
	PG_RETURN_DATUM(
		HeapTupleGetDatum(heap_form_tuple(description, values, isnull)));
}
