/*
 * support.c
 *		The benchmark's own server-side functions; no part of the extension.
 */
#include "postgres.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "access/relation.h"
#include "executor/instrument.h"
#include "fmgr.h"
#include "storage/bufmgr.h"
#include "storage/fd.h"
#include "storage/smgr.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "names.h"

#if PG_VERSION_NUM < 160000
#define DropRelationsAllBuffers DropRelFileNodesAllBuffers
#endif

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(bench_empty);
PG_FUNCTION_INFO_V1(bench_name);
PG_FUNCTION_INFO_V1(bench_short_name);
PG_FUNCTION_INFO_V1(bench_pages_touched);
PG_FUNCTION_INFO_V1(bench_drop_buffers);
PG_FUNCTION_INFO_V1(bench_drop_file_cache);

/* The ceiling: no function of this signature can be faster. */
Datum
bench_empty(PG_FUNCTION_ARGS)
{
	(void) fcinfo;
	PG_RETURN_BOOL(false);
}

Datum
bench_name(PG_FUNCTION_ARGS)
{
	char name[NAME_BYTES];
	size_t length = name_write(name, PG_GETARG_INT64(0), PG_GETARG_BOOL(1));

	PG_RETURN_TEXT_P(cstring_to_text_with_len(name, (int) length));
}

Datum
bench_short_name(PG_FUNCTION_ARGS)
{
	char name[NAME_BYTES];

	short_name_write(name, PG_GETARG_INT64(0), PG_GETARG_BOOL(1));
	PG_RETURN_TEXT_P(cstring_to_text(name));
}

/* The running total behind EXPLAIN (BUFFERS) */
Datum
bench_pages_touched(PG_FUNCTION_ARGS)
{
	(void) fcinfo;
	PG_RETURN_INT64(pgBufferUsage.shared_blks_hit +
					pgBufferUsage.shared_blks_read);
}

/* Removes a relation from shared buffers. */
Datum
bench_drop_buffers(PG_FUNCTION_ARGS)
{
	Relation relation = relation_open(PG_GETARG_OID(0), AccessExclusiveLock);
	SMgrRelation storage;

	FlushRelationBuffers(relation);
	storage = RelationGetSmgr(relation);
	DropRelationsAllBuffers(&storage, 1);
	relation_close(relation, AccessExclusiveLock);
	PG_RETURN_VOID();
}

/* Removes one file from the kernel's cache; returns the pages that stayed. */
Datum
bench_drop_file_cache(PG_FUNCTION_ARGS)
{
	const char *path = text_to_cstring(PG_GETARG_TEXT_PP(0));
	int file = OpenTransientFile(path, O_RDONLY);
	struct stat status;
	size_t pages;
	unsigned char *resident;
	void *mapping;
	int64 stayed = 0;

	if (file < 0 || fstat(file, &status) != 0 || fsync(file) != 0)
		elog(ERROR, "could not flush \"%s\": %m", path);
	errno = posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
	if (errno != 0)
		elog(ERROR, "could not evict \"%s\": %m", path);

	pages = (size_t) (status.st_size / sysconf(_SC_PAGESIZE));
	resident = palloc(pages + 1);
	mapping = mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, file, 0);
	if (mapping == MAP_FAILED ||
		mincore(mapping, status.st_size, resident) != 0)
		elog(ERROR, "could not inspect \"%s\": %m", path);
	for (size_t page = 0; page < pages; page++)
		stayed += resident[page] & 1;

	munmap(mapping, status.st_size);
	CloseTransientFile(file);
	PG_RETURN_INT64(stayed);
}
