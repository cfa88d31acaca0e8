/*
 * build.c
 *		Building one filter from its index, without blocking writers.
 *
 * This file sizes the new bit array and scans the index into it.
 * shmem/filter_build.c explains why no concurrently written key is lost.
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
	[BUILD_MISSING] = "there was none",		 [BUILD_REQUESTED] = "requested",
	[BUILD_NEW_OPTIONS] = "new options",	 [BUILD_GROWTH] = "growth",
	[BUILD_DELETED_NAMES] = "deleted names",
};

/*
 * Reports progress, begins a short transaction, and locks and opens the index.
 * Returns NULL, with no transaction open, if the build was cancelled, the lock
 * timeout passed, or the index was dropped or rebuilt.
 */
static Relation
open_leaf_index(const Build *build, const LeafIndex *leaf, double progress)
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
			Relation index = try_relation_open(leaf->index, NoLock);

			if (index != NULL && memcmp(&index->rd_locator, &leaf->file,
										sizeof(RelFileLocator)) == 0)
				return index;
			if (index != NULL)
				relation_close(index, NoLock);
			worker_xact_commit();
			break;
		}
		worker_xact_commit();
		worker_xact_sleep();
	}
	return NULL;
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
		Relation index = open_leaf_index(build, lfirst(cell), 0);

		if (index == NULL)
			return BUILD_RESULT_LOCKED;
		leaf_scan_sample(&scan, index);
		close_leaf_index(index);
	}
	build->sample = scan.counts;
	return BUILD_RESULT_OK;
}

/* Scans all the physical indexes. Returns false if DDL got in the way. */
static bool
scan_indexes(const Build *build, LeafScan *scan)
{
	ListCell *cell;

	foreach (cell, build->eligibility->tree->leaves)
	{
		bool more = true;

		while (more)
		{
			double progress =
				(double) scan->counts.pages / (double) build->sample.pages;
			Relation index =
				open_leaf_index(build, lfirst(cell), Min(progress, 1));

			if (index == NULL)
				return false;
			PAUSE_POINT("build-reads-leaves");
			more = leaf_scan_advance(scan, index);
			close_leaf_index(index);
		}
	}
	return true;
}

/*
 * Reserves what memory there is, and lowers the record's capacity to match.
 * The result has no blocks if there is too little to be of use.
 */
static BloomSize
reserve_bits(Build *build, BuildRecord *record)
{
	BloomSize wanted =
		bloom_size_for_rate(record->capacity, record->options.rate);
	uint64 least = bloom_size_for_rate(build->sample.names, MAX_RATE).blocks;
	BloomSize size = {filter_build_reserve(&build->attempt, wanted.blocks,
										   Min(least, wanted.blocks)),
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
log_build(const Build *build, const BuildRecord *record, Bloom bits)
{
	ereport(
		LOG,
		errmsg(
			"username_bloom built the filter of index \"%s\" in database \"%s\" (%s): %lld names, %llu bytes, %lld ms",
			build->eligibility->def->name, build->database_name,
			cause_names[build->cause], (long long) record->names,
			(unsigned long long) bloom_bytes(bits.size),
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
	Bloom bits;
	LeafScan scan;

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
	leaf_scan_init(&scan, &eligibility->def->layout, bits);
	if (!scan_indexes(build, &scan))
		return BUILD_RESULT_LOCKED;

	record.names = scan.counts.names;
	record.rows = scan.counts.rows;
	record.grow_at = policy_grow_at(&record);
	record.finished_at = GetCurrentTimestamp();
	record.duration_us = record.finished_at - started_at;
	if (!filter_build_finish(&build->attempt, &record))
		return BUILD_RESULT_LOCKED;
	log_build(build, &record, bits);
	return BUILD_RESULT_OK;
}
