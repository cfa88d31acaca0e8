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
#define PATIENCE_MS 5000

#define BLOCKS_ZEROED_PER_STEP (UINT64CONST(1) << 20)

static const char *const cause_names[] = {
	[BUILD_MISSING] = "there was none",	 [BUILD_REQUESTED] = "requested",
	[BUILD_NEW_OPTIONS] = "new options", [BUILD_GROWTH] = "growth",
	[BUILD_SHEDDING] = "deleted names",
};

/* Begins a step with the index open.  NULL, and no step, if it has changed. */
static Relation
open_leaf(const Build *build, const Leaf *leaf, double progress)
{
	for (int waited = 0; waited < PATIENCE_MS; waited += STEP_PAUSE_MS)
	{
		if (!registry_note_progress(&build->start, progress))
			break;
		step_begin();
		if (step_lock_table(leaf->table, AccessShareLock) &&
			ConditionalLockRelationOid(leaf->index, AccessShareLock))
		{
			Relation index = try_relation_open(leaf->index, NoLock);

			if (index != NULL && memcmp(&index->rd_locator, &leaf->file,
										sizeof(RelFileLocator)) == 0)
				return index;
			if (index != NULL)
				relation_close(index, NoLock);
			step_end();
			break;
		}
		step_end();
		step_pause();
	}
	return NULL;
}

static void
close_leaf(Relation index)
{
	relation_close(index, NoLock);
	step_end();
}

FilterTrouble
build_take_sample(Build *build)
{
	LeafScan scan;
	ListCell *cell;

	scan_init(&scan, &build->inspection->shape->layout, (Bloom){0});
	foreach (cell, build->inspection->coverage->leaves)
	{
		Relation index = open_leaf(build, lfirst(cell), 0);

		if (index == NULL)
			return TROUBLE_LOCKED;
		scan_sample(&scan, index);
		close_leaf(index);
	}
	build->sample = scan.census;
	return TROUBLE_NONE;
}

static bool
scan_leaves(const Build *build, LeafScan *scan)
{
	ListCell *cell;

	foreach (cell, build->inspection->coverage->leaves)
	{
		bool more = true;

		while (more)
		{
			double progress =
				(double) scan->census.pages / (double) build->sample.pages;
			Relation index = open_leaf(build, lfirst(cell), Min(progress, 1));

			if (index == NULL)
				return false;
			more = scan_advance(scan, index);
			close_leaf(index);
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
		step_begin();
		memset((char *) bits.words + block * BLOOM_BLOCK_BYTES, 0,
			   Min(BLOCKS_ZEROED_PER_STEP, bits.size.blocks - block) *
				   BLOOM_BLOCK_BYTES);
		step_end();
	}
}

static void
log_build(const Build *build, const BuildRecord *record, Bloom bits)
{
	ereport(
		LOG,
		errmsg(
			"username_bloom built the filter of index \"%s\" in database \"%s\" (%s): %lld names, %llu bytes, %lld ms",
			build->inspection->shape->name, build->database_name,
			cause_names[build->cause], (long long) record->names,
			(unsigned long long) bloom_bytes(bits.size),
			(long long) record->duration_us / 1000),
		errhidestmt(true));
}

/* The caller abandons the reservation, whatever the outcome. */
FilterTrouble
build_run(const Build *build, const Filter *filter)
{
	const Inspection *inspection = build->inspection;
	FilterOptions options = inspection->registration->options;
	TimestampTz started_at = GetCurrentTimestamp();
	BuildRecord record = {.options = options,
						  .capacity = sizing_capacity(
							  filter, options, build->cause, build->sample)};
	Bloom bits = reserve_bits(build, &record);
	LeafScan scan;
	int64 counted;

	if (bits.words == NULL)
		return TROUBLE_NO_MEMORY;
	pgstat_report_activity(STATE_RUNNING,
						   psprintf("building the filter of index \"%s\"",
									inspection->shape->name));
	zero_bits(bits);
	if (inspection->source.from_replay)
		standby_follow(filter, &inspection->shape->layout,
					   inspection->coverage->leaves);
	registry_publish(filter->id, bits);

	/* Names that are added during the scan may be counted twice. */
	counted = counters_read_names(filter->slot);
	scan_init(&scan, &inspection->shape->layout, bits);
	if (!scan_leaves(build, &scan))
		return TROUBLE_LOCKED;

	record.names = scan.census.names;
	record.rows = scan.census.rows;
	record.grow_at = sizing_growth_point(&record);
	record.finished_at = GetCurrentTimestamp();
	record.duration_us = record.finished_at - started_at;
	if (!registry_trust(&build->start, &record, counted))
		return TROUBLE_LOCKED;
	log_build(build, &record, bits);
	return TROUBLE_NONE;
}
