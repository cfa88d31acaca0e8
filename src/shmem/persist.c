/*
 * persist.c
 *		Saving filters at a clean shutdown, and loading them at the next start.
 *
 * The postmaster saves them after the shutdown checkpoint, when nothing can
 * write any more, and loads them before anything can.  The file is valid only
 * if the cluster has not changed since, and will start without replaying WAL.
 * So it records that checkpoint, is ignored in any kind of recovery, and is
 * removed at every start.  Lookups still check each filter against the catalog.
 *
 * The file is only a cache: a failure to write or read it is just logged.
 */
#include "postgres.h"

#include <sys/stat.h>
#include <unistd.h>

#include "access/xlog.h"
#include "common/controldata_utils.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "port/pg_crc32c.h"
#include "storage/fd.h"
#include "storage/ipc.h"

#include "shmem/partition_set.h"
#include "shmem/persist.h"
#include "shmem/registry_internal.h"

#define SAVED_FILE PGSTAT_STAT_PERMANENT_DIRECTORY "/username_bloom.filters"
#define TEMPORARY_FILE SAVED_FILE ".tmp"

#define FORMAT_MAGIC 0x55424C4D

/* Raise this when the structs below or the key encodings change. */
#define FORMAT_VERSION 3

/*
 * Writing and reading this many bytes takes about as long as a build takes for
 * one index entry.  No automatic capacity comes to so many, at any rate.
 */
#define MAX_BYTES_PER_ENTRY 16

/* A filter of up to this size is quick to save, however empty it is. */
#define ALWAYS_SAVED_BYTES (UINT64CONST(8) * 1024 * 1024)

typedef struct SavedHeader
{
	uint32 magic;
	uint32 version;
	uint32 server_version;
	TimeLineID timeline;
	uint64 system_identifier;
	XLogRecPtr checkpoint;
	pg_time_t checkpoint_time;
	uint64 bloom_signature; /* stands for the hash and the bit layout */
} SavedHeader;

/*
 * Each is followed by its PartitionIds, its Bloom filter, and a CRC of all
 * three.  Then come its locator and a CRC of that, if it has one.
 */
typedef struct SavedFilter
{
	FilterId id;
	FilterSource source;
	BuildRecord record;
	BloomSize size;
	uint64 seed;
	int64 names;
	int64 partition_count;
	LocatorSize locator_size;
	uint64 later_blocks; /* of the Bloom filters in the rest of the file */
} SavedFilter;

/*
 * Fills in *header from pg_control.  Returns false unless the cluster was shut
 * down cleanly, as a primary.
 */
static bool
describe_cluster(SavedHeader *header)
{
	bool intact;
	ControlFileData *control = get_controlfile(DataDir, &intact);
	bool clean = intact && control->state == DB_SHUTDOWNED;

	*header = (SavedHeader){FORMAT_MAGIC,
							FORMAT_VERSION,
							PG_VERSION_NUM / 10000,
							control->checkPointCopy.ThisTimeLineID,
							control->system_identifier,
							control->checkPoint,
							control->checkPointCopy.time,
							bloom_signature()};
	pfree(control);
	return clean;
}

static pg_crc32c
checksum(const SavedFilter *saved, const PartitionId *partitions,
		 const void *bits)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, saved, sizeof(SavedFilter));
	COMP_CRC32C(crc, partitions, saved->partition_count * sizeof(PartitionId));
	COMP_CRC32C(crc, bits, bloom_bytes(saved->size));
	FIN_CRC32C(crc);
	return crc;
}

static pg_crc32c
locator_checksum(const Locator *locator)
{
	pg_crc32c crc;

	INIT_CRC32C(crc);
	COMP_CRC32C(crc, locator->words, locator_bytes(locator->size));
	FIN_CRC32C(crc);
	return crc;
}

static bool
write_locator(FILE *file, const Locator *locator)
{
	pg_crc32c crc;

	if (locator->words == NULL)
		return true;
	crc = locator_checksum(locator);
	return fwrite(locator->words, locator_bytes(locator->size), 1, file) == 1 &&
		   fwrite(&crc, sizeof(crc), 1, file) == 1;
}

static bool
write_filter(FILE *file, const FilterInfo *info, uint64 later_blocks)
{
	const Filter *filter = &info->filter;
	int count;
	PartitionId *partitions = partition_set_list(filter->current.seed, &count);
	SavedFilter saved = {filter->id, info->source,		   info->record,
						 info->size, filter->current.seed, info->names,
						 count,		 info->locator_size,   later_blocks};
	pg_crc32c crc = checksum(&saved, partitions, filter->current.words);

	return fwrite(&saved, sizeof(saved), 1, file) == 1 &&
		   fwrite(partitions, sizeof(PartitionId), count, file) ==
			   (size_t) count &&
		   fwrite(filter->current.words, bloom_bytes(saved.size), 1, file) ==
			   1 &&
		   fwrite(&crc, sizeof(crc), 1, file) == 1 &&
		   write_locator(file, &filter->current_locator);
}

static bool
write_file(const SavedHeader *header, List *filters)
{
	FILE *file = AllocateFile(TEMPORARY_FILE, PG_BINARY_W);
	uint64 later_blocks = 0;
	bool written;
	ListCell *cell;

	if (file == NULL)
		return false;
	written = fwrite(header, sizeof(SavedHeader), 1, file) == 1;
	foreach (cell, filters)
		later_blocks += ((FilterInfo *) lfirst(cell))->size.blocks;
	foreach (cell, filters)
	{
		const FilterInfo *info = lfirst(cell);

		later_blocks -= info->size.blocks;
		written = written && write_filter(file, info, later_blocks);
	}
	return FreeFile(file) == 0 && written;
}

/* False if the filter is so sparse that building it again costs less. */
static bool
is_worth_saving(const FilterInfo *info)
{
	int64 entries = info->record.rows + info->names - info->record.names;

	return bloom_bytes(info->size) <=
		   Max(ALWAYS_SAVED_BYTES,
			   MAX_BYTES_PER_ENTRY * (uint64) Max(entries, info->names));
}

/*
 * Exit callback that saves the filters in use.  An immediate shutdown has exit
 * code 0 too, so pg_control is checked for a clean one.
 */
static void
save(int code, Datum arg)
{
	SavedHeader header;
	List *filters = NIL;
	ListCell *cell;

	Assert(!IsUnderPostmaster);
	if (code != 0 || !describe_cluster(&header))
		return;

	foreach (cell, registry_list(InvalidOid))
	{
		FilterInfo *info = palloc(sizeof(FilterInfo));

		*info = registry_describe(*(FilterId *) lfirst(cell));
		if (info->has_bits && !info->source.from_replay &&
			is_worth_saving(info))
			filters = lappend(filters, info);
	}
	if (filters == NIL)
		return;

	if (write_file(&header, filters))
		(void) durable_rename(TEMPORARY_FILE, SAVED_FILE, LOG);
	else
		ereport(LOG, errcode_for_file_access(),
				errmsg("could not write file \"%s\": %m", TEMPORARY_FILE),
				errdetail("The filters will be rebuilt after the next start."));
	(void) unlink(TEMPORARY_FILE);
}

/*
 * Reserves memory for a saved filter, if there is a slot and room.  Its locator
 * gets none that a later Bloom filter needs.
 */
static FilterBits
reserve_saved(const SavedFilter *saved)
{
	FilterBits sizes = {.bloom = {.size = saved->size, .seed = saved->seed}};
	uint64 free_bytes = registry_usage().largest_gap * BLOOM_BLOCK_BYTES;

	if (!registry_enter(saved->id))
		return (FilterBits){0};
	if (bloom_bytes(saved->size) + locator_bytes(saved->locator_size) +
			saved->later_blocks * BLOOM_BLOCK_BYTES <=
		free_bytes)
		sizes.locator.size = saved->locator_size;
	return registry_reserve_saved(saved->id, sizes);
}

/* Goes past some bits and their CRC. */
static bool
skip_bits(FILE *file, uint64 bytes)
{
	return fseeko(file, (off_t) (bytes + sizeof(pg_crc32c)), SEEK_CUR) == 0;
}

/* Loads the saved locator, if any, or skips it if "locator" has no memory. */
static bool
read_locator(FILE *file, const SavedFilter *saved, const Locator *locator)
{
	uint64 bytes = locator_bytes(saved->locator_size);
	pg_crc32c crc;

	if (locator->words == NULL)
		return bytes == 0 || skip_bits(file, bytes);
	return fread(locator->words, bytes, 1, file) == 1 &&
		   fread(&crc, sizeof(crc), 1, file) == 1 &&
		   crc == locator_checksum(locator);
}

/*
 * Loads one filter's bits and puts them in use, or skips them if there is no
 * slot or memory.  Returns false if the file is damaged.
 */
static bool
read_filter(FILE *file, const SavedFilter *saved)
{
	FilterBits bits;
	size_t count = saved->partition_count;
	PartitionId *partitions;
	HeldPartition *held;
	pg_crc32c crc;

	if (saved->size.blocks == 0 ||
		saved->size.blocks > PG_INT64_MAX / BLOOM_BLOCK_BITS ||
		saved->locator_size.blocks > PG_INT64_MAX / LOCATOR_SLOTS ||
		count > MAX_PARTITIONS)
		return false;
	partitions = palloc(count * sizeof(PartitionId));
	if (fread(partitions, sizeof(PartitionId), count, file) != count)
		return false;
	bits = reserve_saved(saved);
	if (bits.bloom.words == NULL)
	{
		registry_remove(saved->id);
		return skip_bits(file, bloom_bytes(saved->size)) &&
			   read_locator(file, saved, &bits.locator);
	}

	if (fread(bits.bloom.words, bloom_bytes(saved->size), 1, file) != 1 ||
		fread(&crc, sizeof(crc), 1, file) != 1 ||
		crc != checksum(saved, partitions, bits.bloom.words) ||
		!read_locator(file, saved, &bits.locator))
	{
		registry_release_reservation(saved->id);
		registry_remove(saved->id);
		return false;
	}
	registry_set_source(saved->id, saved->source);
	registry_restore(saved->id, bits, &saved->record, saved->names);
	held = palloc0(count * sizeof(HeldPartition));
	for (size_t i = 0; i < count; i++)
		held[i].id = partitions[i];
	partition_set_retain(saved->seed, held, (int) count);
	return true;
}

/* False only if the file certainly does not exist */
static bool
exists(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 || errno != ENOENT;
}

/*
 * Loads the filters.  Returns why not all of the file could be used, or NULL.
 */
static const char *
read_file(FILE *file)
{
	SavedHeader expected;
	SavedHeader header;
	SavedFilter saved;

	if (!describe_cluster(&expected) || exists(STANDBY_SIGNAL_FILE) ||
		exists(RECOVERY_SIGNAL_FILE) || exists(BACKUP_LABEL_FILE))
		return "the server is starting with recovery";
	if (fread(&header, sizeof(header), 1, file) != 1 ||
		header.magic != FORMAT_MAGIC)
		return "it is damaged";
	if (header.version != FORMAT_VERSION)
		return "its format version is unknown";
	if (header.bloom_signature != expected.bloom_signature)
		return "it was written by a build that hashes differently";
	if (memcmp(&header, &expected, sizeof(header)) != 0)
		return "the server has run since it was written";

	while (fread(&saved, sizeof(saved), 1, file) == 1)
	{
		if (!read_filter(file, &saved))
			return "it is damaged";
	}
	return NULL;
}

/*
 * Loads the saved filters, and arranges to save them at shutdown.  Only for the
 * postmaster or a single-user backend, right after creating shared memory.
 */
void
persist_start(void)
{
	FILE *file = AllocateFile(SAVED_FILE, PG_BINARY_R);
	const char *reason = NULL;

	Assert(!IsUnderPostmaster);
	if (file == NULL && errno != ENOENT)
		reason = "it could not be opened";
	(void) unlink(TEMPORARY_FILE);

	/* A file left in place could be mistaken for current at a later start. */
	if (exists(SAVED_FILE) && durable_unlink(SAVED_FILE, LOG) != 0)
		reason = "it could not be removed";
	if (file != NULL)
	{
		if (reason == NULL)
			reason = read_file(file);
		FreeFile(file);
	}
	if (reason != NULL)
		ereport(LOG,
				errmsg("username_bloom ignores file \"%s\": %s", SAVED_FILE,
					   reason),
				errdetail("The filters will be rebuilt."));

	on_shmem_exit(save, 0);
}
