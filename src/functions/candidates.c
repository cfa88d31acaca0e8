/*
 * candidates.c
 *		Finding the indexes that would gain from a filter.
 *
 * PostgreSQL counts an index's searches and the entries that they return.  A
 * search that finds something returns at least one entry, so if there are fewer
 * entries than searches, at least the difference found nothing.
 *
 * Monitoring must not hang behind a migration.  So no lock is waited for, and
 * an index is left out while its table or a partition is locked against
 * readers.  Partitions are locked one at a time.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/index.h"
#include "catalog/partition.h"
#include "catalog/pg_am.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/tuplestore.h"

#include "base/backend_cache.h"
#include "base/catalog.h"
#include "base/compat.h"
#include "build/policy.h"
#include "build/status.h"
#include "metadata/eligibility.h"
#include "metadata/index_match.h"
#include "metadata/index_text.h"
#include "scan/gate_match.h"

SQL_FUNCTION(username_bloom_candidate_indexes);

/* An index is listed if so many searches, and such a share, found nothing. */
#define MIN_EMPTY_SEARCHES 1000
#define MIN_EMPTY_SHARE 0.25

/* The position of size_bytes in a row */
#define SIZE_COLUMN 6

/* The statistics of a physical index, or the sum over several */
typedef struct IndexUse
{
	int64 searches;
	int64 empty_searches;
	int64 blocks_read;
	int64 blocks_hit;
	double entries;
} IndexUse;

static int64
statistic(PGFunction function, Oid index)
{
	return DatumGetInt64(
		DirectFunctionCall1(function, ObjectIdGetDatum(index)));
}

/* Adds a physical index's statistics.  Needs no lock. */
static void
add_use(IndexUse *use, Oid index)
{
	int64 searches = statistic(pg_stat_get_numscans, index);
	int64 returned = statistic(pg_stat_get_tuples_returned, index);
	int64 hit = statistic(pg_stat_get_blocks_hit, index);

	use->searches += searches;
	use->empty_searches += Max(searches - returned, 0);
	use->blocks_read += statistic(pg_stat_get_blocks_fetched, index) - hit;
	use->blocks_hit += hit;
	use->entries += Max(relation_row(index).reltuples, 0);
}

static bool
often_finds_nothing(const IndexUse *use)
{
	return use->empty_searches >= MIN_EMPTY_SEARCHES &&
		   (double) use->empty_searches >=
			   MIN_EMPTY_SHARE * (double) use->searches;
}

/*
 * True if we know that none of the table's filters serves an index of that
 * table, or of a partition that the caller has locked.  The gate uses a filter
 * for its own index, and for any other with the same keys, such as one with
 * text_pattern_ops.
 */
static bool
has_no_filter_for(Oid table, Oid index)
{
	bool served = false;
	ListCell *cell;
	int hold;

	if (!ConditionalLockRelationOid(table, AccessShareLock))
		return false;
	hold = cache_hold();
	foreach (cell, index_match_table(table))
	{
		const IndexDef *filtered = ((Registration *) lfirst(cell))->def;
		const GateMatch *match =
			filtered != NULL ? gate_match(index, filtered->index) : NULL;

		served |=
			match != NULL && match->mismatch == NULL && !match->covers_more;
	}
	cache_release(hold);
	UnlockRelationOid(table, AccessShareLock);
	return !served;
}

/* Likewise for the filters of the index's locked table and of its ancestors */
static bool
is_without_filter(const IndexDef *def)
{
	List *ancestors = get_rel_relispartition(def->table)
						  ? get_partition_ancestors(def->table)
						  : NIL;
	ListCell *cell;

	foreach (cell, lcons_oid(def->table, ancestors))
	{
		if (!has_no_filter_for(lfirst_oid(cell), def->index))
			return false;
	}
	return true;
}

/*
 * Returns the statistics that a new filter could improve, which are all zero if
 * the index cannot have one or has no need to.  Its table is locked.
 */
static IndexUse
unfiltered_use(IndexDef *def)
{
	IndexUse use = {0};
	Eligibility *eligibility;
	ListCell *cell;

	if (!def->valid || def->unsupported != NULL || !is_without_filter(def))
		return use;
	eligibility = eligibility_check_root(NULL, def);
	if (!eligibility_check_partitions(eligibility,
									  eligibility_list_partitions(eligibility),
									  AccessShareLock, false) ||
		eligibility_refusal(eligibility) != NULL)
		return use;

	foreach (cell, eligibility->tree->leaves)
	{
		LeafIndex *leaf = lfirst(cell);

		/* A partition can have a filter of its own. */
		if (leaf->table == def->table ||
			has_no_filter_for(leaf->table, leaf->index))
			add_use(&use, leaf->index);
	}
	return use;
}

/* The bytes that a first build would ask for, to hold so many keys */
static int64
filter_size(FilterOptions options, double keys)
{
	FilterInfo unbuilt = {0};
	int64 capacity = policy_capacity(&unbuilt, options, BUILD_MISSING,
									 (ScanCounts){.names = (int64) keys});

	return bloom_bytes(bloom_size_for_rate(capacity, options.rate));
}

/* Adds the row of an index whose table is locked. */
static void
add_row(ReturnSetInfo *result, const IndexDef *def, const IndexUse *use)
{
	FilterOptions options = {.rate = DEFAULT_RATE};
	Datum values[] = {
		ObjectIdGetDatum(def->index),
		ObjectIdGetDatum(def->table),
		Int64GetDatum(use->searches),
		Float8GetDatum((double) use->empty_searches / (double) use->searches),
		Int64GetDatum(use->blocks_read),
		Int64GetDatum(use->blocks_hit),
		Int64GetDatum(filter_size(options, use->entries)),
		CStringGetTextDatum(
			index_text_attach_call(index_text_literal(def), options, false)),
	};
	bool isnull[lengthof(values)] = {[SIZE_COLUMN] =
										 !status_size_is_visible(def->table)};

	tuplestore_putvalues(result->setResult, result->setDesc, values, isnull);
}

/* Adds the index's row, if it is a candidate that the user may see. */
static void
consider_index(ReturnSetInfo *result, Form_pg_class class)
{
	IndexUse use = {0};
	IndexDef *def;
	char table_kind;
	Oid table;

	/* A partition's index is counted with the one that it is part of. */
	if (class->oid < FirstNormalObjectId || class->relispartition)
		return;

	/* Most indexes are ruled out here, without a lock. */
	if (class->relkind == RELKIND_INDEX)
	{
		add_use(&use, class->oid);
		if (!often_finds_nothing(&use))
			return;
	}

	table = IndexGetRelation(class->oid, true);
	table_kind = get_rel_relkind(table);
	if ((table_kind != RELKIND_RELATION &&
		 table_kind != RELKIND_PARTITIONED_TABLE) ||
		!status_is_visible(table) ||
		!ConditionalLockRelationOid(table, AccessShareLock))
		return;
	def = index_def_load(class->oid);
	if (def != NULL)
	{
		use = unfiltered_use(def);
		if (often_finds_nothing(&use))
			add_row(result, def, &use);
	}
	UnlockRelationOid(table, AccessShareLock);
}

/*
 * Returns the rows of the view username_bloom.candidates, in no order.  Keeps
 * no table lock.
 */
Datum
username_bloom_candidate_indexes(PG_FUNCTION_ARGS)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "username_bloom candidates",
							  ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, catalog_rows(RelationRelationId, InvalidOid,
								Anum_pg_class_relam, BTREE_AM_OID, NULL))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		CHECK_FOR_INTERRUPTS();
		consider_index((ReturnSetInfo *) fcinfo->resultinfo,
					   catalog_form(lfirst(cell)));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	PG_RETURN_VOID();
}
