/*
 * build.c
 *		Building one filter from its index, while writers carry on.
 *
 * The new bits are published before the scan starts, and from then on writers
 * feed them.  A writer that missed them had made its index entry already, and
 * the scan finds that.  So there is no writer to wait for.
 */
#include "postgres.h"

#include "access/relation.h"
#include "pgstat.h"
#include "storage/lmgr.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "build/build.h"
#include "shmem/counters.h"
#include "write/redo_hook.h"
#include "build/worker_xact.h"

/* How long to wait for DDL before throwing away the work done so far */
#define LOCK_TIMEOUT_MS 5000

#define BLOCKS_ZEROED_PER_STEP (UINT64CONST(1) << 20)

static const char *const cause_names[] = {
	[BUILD_MISSING] = "there was none",		 [BUILD_REQUESTED] = "requested",
	[BUILD_NEW_OPTIONS] = "new options",	 [BUILD_GROWTH] = "growth",
	[BUILD_DELETED_NAMES] = "deleted names",
};

/* Begins a step with the index open.  NULL, and no step, if it has changed. */
static Relation
open_leaf_index(const Build *build, const LeafIndex *leaf, double progress)
{
	for (int waited = 0; waited < LOCK_TIMEOUT_MS; waited += LOCK_RETRY_MS)
	{
		if (!registry_note_progress(&build->start, progress))
			break;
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

static void
close_leaf_index(Relation index)
{
	relation_close(index, NoLock);
	worker_xact_commit();
}

BuildResult
build_take_sample(Build *build)
{
	LeafScan scan;
	ListCell *cell;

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

static bool
scan_leaves(const Build *build, LeafScan *scan)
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
			more = leaf_scan_advance(scan, index);
			close_leaf_index(index);
		}
	}
	return true;
}

/* Gets what memory there is, and lowers the record's capacity to match. */
static Bloom
reserve_bits(const Build *build, BuildRecord *record)
{
	BloomSize wanted =
		bloom_size_for_rate(record->capacity, record->options.rate);
	uint64 least = bloom_size_for_rate(build->sample.names, MAX_RATE).blocks;
	Bloom bits = registry_reserve(build->start.id, wanted.blocks,
								  Min(least, wanted.blocks));

	bits.seed = registry_random();
	bits.size.hashes = wanted.hashes;
	if (bits.words != NULL && bits.size.blocks < wanted.blocks)
	{
		record->capacity =
			(int64) ((double) record->capacity * (double) bits.size.blocks /
					 (double) wanted.blocks);
		if (record->capacity < build->sample.names)
			bits.size =
				bloom_size_for_blocks(build->sample.names, bits.size.blocks);
	}
	return bits;
}

static void
zero_bits(Bloom bits)
{
	for (uint64 block = 0; block < bits.size.blocks;
		 block += BLOCKS_ZEROED_PER_STEP)
	{
		worker_xact_begin();
		memset((char *) bits.words + block * BLOOM_BLOCK_BYTES, 0,
			   Min(BLOCKS_ZEROED_PER_STEP, bits.size.blocks - block) *
				   BLOOM_BLOCK_BYTES);
		worker_xact_commit();
	}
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

/* The caller abandons the reservation, whatever the outcome. */
BuildResult
build_run(const Build *build, const Filter *filter)
{
	const Eligibility *eligibility = build->eligibility;
	FilterOptions options = eligibility->registration->options;
	TimestampTz started_at = GetCurrentTimestamp();
	BuildRecord record = {.options = options,
						  .capacity = policy_capacity(
							  filter, options, build->cause, build->sample)};
	Bloom bits = reserve_bits(build, &record);
	LeafScan scan;
	int64 counted;

	if (bits.words == NULL)
		return BUILD_RESULT_OUT_OF_MEMORY;
	pgstat_report_activity(STATE_RUNNING,
						   psprintf("building the filter of index \"%s\"",
									eligibility->def->name));
	zero_bits(bits);
	if (eligibility->source.from_replay)
		standby_follow(filter, &eligibility->def->layout,
					   eligibility->tree->leaves);
	registry_publish(filter->id, bits);

	/* Names that are added during the scan may be counted twice. */
	counted = counters_read_names(filter->slot);
	leaf_scan_init(&scan, &eligibility->def->layout, bits);
	if (!scan_leaves(build, &scan))
		return BUILD_RESULT_LOCKED;

	record.names = scan.counts.names;
	record.rows = scan.counts.rows;
	record.grow_at = policy_grow_at(&record);
	record.finished_at = GetCurrentTimestamp();
	record.duration_us = record.finished_at - started_at;
	if (!registry_trust(&build->start, &record, counted))
		return BUILD_RESULT_LOCKED;
	log_build(build, &record, bits);
	return BUILD_RESULT_OK;
}
