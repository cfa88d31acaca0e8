/*
 * build.c
 *		Building one filter from its index, without blocking writers.
 *
 * This file sizes the new bit array and scans the index into it.
 * shmem/filter_build.c explains why no concurrently written key is lost.
 *
 * A partition that DDL changes meanwhile is left out, and does not cancel the
 * build.  Like one that is attached later, it is then added to the bits in use.
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "base/pause_point.h"
#include "build/build.h"
#include "build/worker_xact.h"
#include "shmem/worker_queue.h"

/* How long to wait for DDL before throwing away the work done so far */
#define LOCK_TIMEOUT_MS 5000

static const char *const cause_names[] = {
	[BUILD_MISSING] = "there was none",
	[BUILD_REQUESTED] = "requested",
	[BUILD_NEW_OPTIONS] = "new options",
	[BUILD_GROWTH] = "growth",
	[BUILD_DELETED_NAMES] = "deleted names",
	[BUILD_LOCATOR] = "to locate partitions",
};

typedef enum ScanResult
{
	SCAN_OK,
	SCAN_INDEX_GONE, /* dropped or rebuilt */
	SCAN_STOPPED	 /* the build was cancelled, or the lock timeout passed */
} ScanResult;

/*
 * Reports progress, begins a short transaction, and locks and opens the index.
 * Unless the result is SCAN_OK, no transaction is left open.
 */
static ScanResult
open_leaf_index(const Build *build, const LeafIndex *leaf, double progress,
				Relation *index)
{
	for (int waited = 0; waited < LOCK_TIMEOUT_MS; waited += LOCK_RETRY_MS)
	{
		if (!filter_build_report(&build->attempt, progress))
			break;
		PAUSE_POINT("build-locks-index");
		worker_xact_begin();
		if (worker_xact_try_lock(leaf->table, AccessShareLock) &&
			ConditionalLockRelationOid(leaf->index, AccessShareLock))
		{
			*index = try_relation_open(leaf->index, NoLock);
			if (*index != NULL && memcmp(&(*index)->rd_locator, &leaf->file,
										 sizeof(RelFileLocator)) == 0)
				return SCAN_OK;
			if (*index != NULL)
				relation_close(*index, NoLock);
			worker_xact_commit();
			return SCAN_INDEX_GONE;
		}
		worker_xact_commit();
		worker_xact_sleep();
	}
	return SCAN_STOPPED;
}

/* True if the build can go on to the next physical index after this result. */
static bool
can_go_on(const Build *build, ScanResult result)
{
	return result == SCAN_OK ||
		   (result == SCAN_INDEX_GONE && build->eligibility->tree->partitioned);
}

/* Closes the index and commits the transaction that open_leaf_index began. */
static void
close_leaf_index(Relation index)
{
	relation_close(index, NoLock);
	worker_xact_commit();
}

/*
 * Estimates the index's names and pages from a sample, into build->sample.
 * Returns BUILD_RESULT_LOCKED if DDL got in the way.  For the database's
 * worker, outside any transaction.
 */
BuildResult
build_take_sample(Build *build)
{
	LeafScan scan;
	ListCell *cell;

	Assert(worker_queue_is_worker_of(MyDatabaseId));
	Assert(!IsTransactionState());

	leaf_scan_init(&scan, &build->eligibility->def->layout, (Bloom){0});
	foreach (cell, build->eligibility->tree->leaves)
	{
		Relation index;
		ScanResult result = open_leaf_index(build, lfirst(cell), 0, &index);

		if (!can_go_on(build, result))
			return BUILD_RESULT_LOCKED;
		if (result != SCAN_OK)
			continue;
		leaf_scan_sample(&scan, index);
		close_leaf_index(index);
	}
	build->sample = scan.counts;
	return BUILD_RESULT_OK;
}

/* Scans one physical index, in as many short transactions as it takes. */
static ScanResult
scan_index(const Build *build, LeafScan *scan, const LeafIndex *leaf)
{
	for (bool more = true; more;)
	{
		double progress =
			(double) scan->counts.pages / (double) Max(build->sample.pages, 1);
		Relation index;
		ScanResult result =
			open_leaf_index(build, leaf, Min(progress, 1), &index);

		if (result != SCAN_OK)
		{
			leaf_scan_abandon(scan);
			return result;
		}
		PAUSE_POINT("build-reads-leaves");
		more = leaf_scan_advance(scan, index);
		close_leaf_index(index);
	}
	return SCAN_OK;
}

/*
 * Scans a list of LeafIndex, and records each partition that the bits then
 * hold.  Returns false if DDL got in the way.
 */
static bool
scan_indexes(const Build *build, LeafScan *scan, List *leaves, BitsId bits)
{
	ListCell *cell;

	foreach (cell, leaves)
	{
		const LeafIndex *leaf = lfirst(cell);
		ScanResult result = scan_index(build, scan, leaf);

		if (!can_go_on(build, result))
			return false;
		if (result == SCAN_OK && build->eligibility->tree->partitioned &&
			!partition_set_add(bits, leaf_index_as_held(leaf)))
			partition_set_report_full();
	}
	return true;
}

/*
 * Scans the whole index into the published bits, and sets *counts.  Returns
 * false if DDL got in the way.
 */
static bool
fill_bits(const Build *build, FilterBits bits, ScanCounts *counts)
{
	const Eligibility *eligibility = build->eligibility;
	LeafScan scan;
	bool scanned;

	leaf_scan_init(&scan, &eligibility->def->layout, bits.bloom);
	scan.bulk = bulk_add_begin(bits, build->sample.names);
	if (eligibility->tree->partitioned)
		partition_set_retain(bits.bloom.seed, NULL, 0);
	scanned =
		scan_indexes(build, &scan, eligibility->tree->leaves, bits.bloom.seed);
	if (scanned)
		bulk_add_finish(scan.bulk);
	bulk_add_free(scan.bulk);
	*counts = scan.counts;
	return scanned;
}

/*
 * Reserves what memory there is, and lowers the record's capacity to match.
 * The result has no blocks if it must wait for another build.
 */
static BloomSize
reserve_bits(Build *build, BuildRecord *record)
{
	BloomSize wanted =
		bloom_size_for_rate(record->capacity, record->options.rate);
	BloomSize size = {filter_build_reserve(&build->attempt, wanted.blocks),
					  wanted.hashes};

	if (size.blocks > 0 && size.blocks < wanted.blocks)
	{
		record->capacity =
			(int64) ((double) record->capacity * (double) size.blocks /
					 (double) wanted.blocks);
		if (record->capacity < build->sample.names)
			size = bloom_size_for_blocks(build->sample.names, size.blocks);
	}
	return size;
}

/* A list of the RelFileLocators of the tree's physical indexes */
static List *
index_files(const IndexTree *tree)
{
	List *files = NIL;
	ListCell *cell;

	foreach (cell, tree->leaves)
		files = lappend(files, &((LeafIndex *) lfirst(cell))->file);
	return files;
}

static void
log_build(const Build *build, const BuildRecord *record, FilterBits bits)
{
	ereport(
		LOG,
		errmsg(
			"username_bloom built the filter of index \"%s\" in database \"%s\" (%s): %lld names, %llu bytes, %lld ms",
			build->eligibility->def->name, build->database_name,
			cause_names[build->cause], (long long) record->names,
			(unsigned long long) filter_bytes(bits.bloom.size,
											  bits.locator.size),
			(long long) record->duration_us / 1000),
		errhidestmt(true));
}

/*
 * Builds the filter and puts it in use.  "info" describes the old filter, and
 * build_take_sample must have run.  Returns BUILD_RESULT_LOCKED if DDL got in
 * the way.  For the database's worker, outside any transaction.
 */
BuildResult
build_run(Build *build, const FilterInfo *info)
{
	const Eligibility *eligibility = build->eligibility;
	FilterOptions options = eligibility->registration->options;
	TimestampTz started_at = GetCurrentTimestamp();
	BuildRecord record = {.options = options,
						  .capacity = policy_capacity(
							  info, options, build->cause, build->sample)};
	BloomSize size = reserve_bits(build, &record);
	FilterBits bits;
	ScanCounts counts;

	Assert(worker_queue_is_worker_of(MyDatabaseId));
	Assert(!IsTransactionState());
	Assert(build->cause != BUILD_NOT_DUE);
	Assert(eligibility->unusable_reason == NULL);

	if (size.blocks == 0)
		return BUILD_RESULT_OUT_OF_MEMORY;
	pgstat_report_activity(STATE_RUNNING,
						   psprintf("building the filter of index \"%s\"",
									eligibility->def->name));
	bits = filter_build_publish(
		&build->attempt, size.hashes, &eligibility->def->layout,
		index_files(eligibility->tree), worker_xact_check_for_exit);
	if (!fill_bits(build, bits, &counts))
		return BUILD_RESULT_LOCKED;

	record.names = counts.names;
	record.rows = counts.rows;
	record.grow_at = policy_grow_at(&record);
	record.finished_at = GetCurrentTimestamp();
	record.duration_us = record.finished_at - started_at;
	if (!filter_build_finish(&build->attempt, &record))
		return BUILD_RESULT_LOCKED;
	log_build(build, &record, bits);
	return BUILD_RESULT_OK;
}

/*
 * Returns those of the tree's partitions that the filter's bits do not hold, as
 * a new list of LeafIndex.  NIL if the filter is not in use or not partitioned.
 * If the tree has all the partitions, the bits forget any others.
 */
List *
build_find_new_partitions(const Build *build, const FilterInfo *info,
						  bool has_all)
{
	const IndexTree *tree = build->eligibility->tree;
	HeldPartition *held;
	int held_count = 0;
	List *missing = NIL;
	ListCell *cell;

	if (!tree->partitioned || !info->has_bits)
		return NIL;
	held = palloc(list_length(tree->leaves) * sizeof(HeldPartition));
	foreach (cell, tree->leaves)
	{
		LeafIndex *leaf = lfirst(cell);

		if (partition_set_contains(filter_bits_id(&info->filter), leaf->id))
			held[held_count++] = leaf_index_as_held(leaf);
		else
			missing = lappend(missing, leaf);
	}
	if (has_all)
		partition_set_retain(filter_bits_id(&info->filter), held, held_count);
	return missing;
}

/*
 * Adds the keys of some partitions to the bits in use, which "info" describes.
 * Returns BUILD_RESULT_LOCKED if DDL got in the way.  For the database's
 * worker, outside any transaction.
 *
 * Their triggers, or WAL replay, add the keys that are written from now on, so
 * the argument is that of a build.
 */
BuildResult
build_add_partitions(Build *build, const FilterInfo *info, List *leaves)
{
	const Eligibility *eligibility = build->eligibility;
	Filter filter = info->filter;
	LeafScan scan;

	Assert(worker_queue_is_worker_of(MyDatabaseId));
	Assert(!IsTransactionState());

	pgstat_report_activity(
		STATE_RUNNING,
		psprintf("adding partitions to the filter of index \"%s\"",
				 eligibility->def->name));
	filter_build_follow_files(&build->attempt, &eligibility->def->layout,
							  index_files(eligibility->tree));
	leaf_scan_init(&scan, &eligibility->def->layout, (Bloom){0});
	scan.filter = &filter;
	return scan_indexes(build, &scan, leaves, filter_bits_id(&info->filter))
			   ? BUILD_RESULT_OK
			   : BUILD_RESULT_LOCKED;
}
