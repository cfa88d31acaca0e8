/*
 * export.c
 *		The SQL functions that give a client a copy of a filter, and updates.
 *
 * The format is described in docs/export-format.md.
 */
#include "postgres.h"

#include "funcapi.h"
#include "port/pg_bswap.h"

#include "base/backend_cache.h"
#include "base/compat.h"
#include "key/key_form.h"
#include "lookup/target.h"
#include "shmem/filter_export.h"

SQL_FUNCTION(username_bloom_export);
SQL_FUNCTION(username_bloom_changes);

#define EXPORT_VERSION 1
#define BLOCKS_PER_CHUNK 16384

#ifdef WORDS_BIGENDIAN
#define little_endian32(x) pg_bswap32(x)
#define little_endian64(x) pg_bswap64(x)
#else
#define little_endian32(x) (x)
#define little_endian64(x) (x)
#endif

typedef struct Header
{
	char magic[8];
	uint32 version;
	uint32 key_form;
	uint64 seed;
	uint64 blocks;
	uint32 hashes;
	uint32 blocks_per_chunk;
	JournalCursor cursor;
} Header;

StaticAssertDecl(sizeof(Header) == 56, "the header must have no padding");

/* Opens a target that has a filter, for a user who may see all its keys. */
static Target *
open_whole_filter(Oid relid, const char *action)
{
	Target *target = target_open(target_argument(relid), TARGET_TO_ASK);

	resolve_require_filter(&target->resolved);
	target_refuse_row_security(target, action);
	return target;
}

/* An uninitialized bytea, with room for a checksum after its end */
static bytea *
new_bytes(size_t length)
{
	bytea *bytes = palloc(VARHDRSZ + length + sizeof(uint64));

	SET_VARSIZE(bytes, VARHDRSZ + length);
	return bytes;
}

static bytea *
bytes_of(const void *data, size_t length)
{
	bytea *bytes = new_bytes(length);

	memcpy(VARDATA(bytes), data, length);
	return bytes;
}

/* Converts 64-bit words in place. */
static bytea *
to_little_endian(bytea *bytes)
{

#ifdef WORDS_BIGENDIAN
	for (char *at = VARDATA(bytes); at < (char *) bytes + VARSIZE(bytes);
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

/* Appends a checksum to a chunk that was allocated by new_bytes. */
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

/* Sets up *export and returns the header chunk. */
static bytea *
begin_export(Oid relid, FilterExport *export)
{
	int hold = cache_hold();
	Target *target = open_whole_filter(relid, "export");
	VerdictScope scope = target_whole_scope(target);
	CachedFilter *cached = &target->cached;
	Header header;

	/*
	 * Beginning may switch to newer bits, so they are checked again after.
	 */
	if (!verdict_bits_are_complete(&scope) ||
		!filter_export_begin(&cached->filter, cached->eligibility->source,
							 export) ||
		!verdict_bits_are_complete(&scope))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the filter of index \"%s\" is not ready",
					   target->def->name),
				errhint("The view username_bloom.filters says why."));

	header = (Header){
		.magic = {'U', 'B', 'L', 'O', 'O', 'M', 'E', 'X'},
		.version = little_endian32(EXPORT_VERSION),
		.key_form = little_endian32(key_form(target->def)),
		.seed = little_endian64(export->seed),
		.blocks = little_endian64(export->size.blocks),
		.hashes = little_endian32(export->size.hashes),
		.blocks_per_chunk = little_endian32(BLOCKS_PER_CHUNK),
		.cursor = export->cursor,
	};
	cache_release(hold);
	return with_checksum(bytes_of(&header, sizeof(header)), 0);
}

/* Chunks of bits are numbered from 1.  Returns NULL after the last. */
static bytea *
export_chunk(const FilterExport *export, uint64 number)
{
	uint64 first = (number - 1) * BLOCKS_PER_CHUNK;
	uint64 blocks;
	bytea *chunk;

	Assert(number >= 1);

	if (first >= export->size.blocks)
		return NULL;
	blocks = Min(BLOCKS_PER_CHUNK, export->size.blocks - first);
	chunk = new_bytes(blocks * BLOOM_BLOCK_BYTES);
	if (!filter_export_copy(export, first, blocks, VARDATA(chunk)))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the filter was replaced during the export"),
				errhint("Export it again."));
	return with_checksum(to_little_endian(chunk), export->seed + number);
}

/*
 * username_bloom.export(): returns a header and then the filter's bits, in
 * chunks.  Locks the table as a SELECT does.
 */
Datum
username_bloom_export(PG_FUNCTION_ARGS)
{
	FuncCallContext *call;
	bytea *chunk;

	if (SRF_IS_FIRSTCALL())
	{
		call = SRF_FIRSTCALL_INIT();
		call->user_fctx = MemoryContextAlloc(call->multi_call_memory_ctx,
											 sizeof(FilterExport));
	}
	call = SRF_PERCALL_SETUP();
	chunk = call->call_cntr == 0
				? begin_export(PG_GETARG_OID(0), call->user_fctx)
				: export_chunk(call->user_fctx, call->call_cntr);
	if (chunk == NULL)
		SRF_RETURN_DONE(call);
	SRF_RETURN_NEXT(call, PointerGetDatum(chunk));
}

/*
 * Returns the hashes added since the cursor, and advances it.  Returns NULL if
 * the client must export the filter again.
 */
static bytea *
hashes_since(Target *target, JournalCursor *cursor)
{
	VerdictScope scope = target_whole_scope(target);
	int count = 0;
	const uint64 *hashes =
		verdict_bits_are_complete(&scope)
			? filter_export_changes(&target->cached.filter, cursor, &count)
			: NULL;

	return hashes != NULL
			   ? to_little_endian(bytes_of(hashes, count * sizeof(uint64)))
			   : NULL;
}

/*
 * username_bloom.changes(): the change feed, which returns the hashes added
 * since a cursor.  Locks the table as a SELECT does.
 */
Datum
username_bloom_changes(PG_FUNCTION_ARGS)
{
	int hold = cache_hold();
	Target *target = open_whole_filter(PG_GETARG_OID(0), "follow");
	bytea *since = PG_GETARG_BYTEA_PP(1);
	Datum values[3];
	bool isnull[3] = {0};
	TupleDesc description;
	JournalCursor cursor;
	bytea *hashes;

	if (VARSIZE_ANY_EXHDR(since) != sizeof(JournalCursor))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("a cursor must be %zu bytes long", sizeof(JournalCursor)),
			errhint("Take it from an export's header, or from the last call."));
	memcpy(&cursor, VARDATA_ANY(since), sizeof(JournalCursor));

	hashes = hashes_since(target, &cursor);
	cache_release(hold);
	values[0] = BoolGetDatum(hashes == NULL);
	values[1] = PointerGetDatum(bytes_of(&cursor, sizeof(JournalCursor)));
	values[2] = PointerGetDatum(hashes);
	isnull[1] = isnull[2] = hashes == NULL;

	get_call_result_type(fcinfo, NULL, &description);
	PG_RETURN_DATUM(
		HeapTupleGetDatum(heap_form_tuple(description, values, isnull)));
}
