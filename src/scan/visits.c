/*
 * visits.c
 *		Choosing the partitions that a scan must search, and for which keys.
 */
#include "postgres.h"

#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/snapshot_notes.h"
#include "filter/partition_locate.h"
#include "scan/visits.h"

/*
 * With more partitions than this for each of an array's elements, listing them
 * takes too much memory.  Every partition is then searched for all elements.
 */
#define MAX_PAIRS(elements) (8 * (Size) (elements) + 16384)

/* One element of an array, and one partition that may hold it */
typedef struct Pair
{
	const Partition *partition;
	Datum element;
} Pair;

/*
 * Call before each visits_choose(), while holding the cache.  The caller has
 * locked the partitioned table.  "parent" lasts as long as the chooser.
 */
void
visits_prepare(VisitChooser *chooser, Oid index, MemoryContext parent)
{
	VerdictScope *scope = &chooser->filter.scope;

	if (likely(gate_filter_is_current(&chooser->filter)))
		return;
	chooser->context = cache_renew_context(chooser->context, parent);
	scope->cached = NULL;
	chooser->objection = gate_filter_open(&chooser->filter, index, index);
	if (scope->cached == NULL)
	{
		/* The filter has passed to another index since the plan was checked. */
		MemoryContext caller = MemoryContextSwitchTo(chooser->context);

		*scope = (VerdictScope){.cached = palloc(sizeof(CachedFilter))};
		cached_filter_init(scope->cached, NULL, index_def_load(index));
		MemoryContextSwitchTo(caller);
	}
	chooser->partitions = (PartitionList){.context = chooser->context};
	scope->partitions = &chooser->partitions;
	encoding_init(&chooser->encoder, &scope->cached->def->layout,
				  chooser->context);
}

/*
 * Does the work of VISITS_CHECK_SNAPSHOT, for the list as it was just filled.
 */
static void
check_snapshot(const VisitChooser *chooser, Visits *result)
{
	const PartitionList *list = &chooser->partitions;
	const IndexDef *def = chooser->filter.scope.cached->def;

	if (chooser->mode != VISITS_CHECK_SNAPSHOT || result->snapshot_is_stale ||
		(list->reusable && result->reusable_was_checked))
		return;
	result->reusable_was_checked = list->reusable;
	result->snapshot_is_stale =
		snapshot_has_note(GetActiveSnapshot(), SNAPSHOT_PREDATES_WAIT) ||
		(list->narrowed
			 ? !partition_map_fits_snapshot(def, GetActiveSnapshot())
			 : partition_list_was_migrated_since(list, GetActiveSnapshot()));
}

/* Fills the list of partitions.  Returns false if none can have the key. */
static bool
locate(VisitChooser *chooser, const Key *key, Visits *result)
{
	Verdict verdict = FILTER_NOT_USED;

	if (chooser->objection == NULL && chooser->mode != VISITS_WITHOUT_FILTER)
		verdict =
			partition_locate(&chooser->filter.scope, &chooser->encoder, key);
	else
		partition_list_fill(&chooser->partitions,
							chooser->filter.scope.cached->def, key);
	check_snapshot(chooser, result);
	result->keys++;
	result->keys_asked += verdict != FILTER_NOT_USED;
	result->keys_lacking += verdict == FILTER_LACKS;
	return verdict != FILTER_LACKS;
}

static void
add_visit(Visits *result, const Partition *partition, Datum *elements,
		  int element_count)
{
	const LeafIndex *leaf = partition->leaf;

	/*
	 * A plan is made only for a table without foreign partitions.  One that was
	 * attached since is left out, as it would be by any other plan.
	 */
	if (partition->partitioned ||
		(leaf == NULL &&
		 get_rel_relkind(partition->table) == RELKIND_FOREIGN_TABLE))
		return;
	if (leaf != NULL && leaf->unlogged && RecoveryInProgress())
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot access temporary or unlogged relations during recovery"));
	result->visits[result->count++] = (Visit){
		.table = partition->table,
		.index = leaf != NULL && !leaf_index_is_too_new(leaf) ? leaf->index
															  : InvalidOid,
		.rank = partition->rank,
		.elements = elements,
		.element_count = element_count};
}

static void
visit_all(Visits *result, const PartitionList *list, Datum *elements,
		  int element_count)
{
	result->visits = palloc(list->count * sizeof(Visit));
	for (int i = 0; i < list->count; i++)
		add_visit(result, list->members[i], elements, element_count);
}

static int
compare_tables(const void *a, const void *b)
{
	Oid left = ((const Pair *) a)->partition->table;
	Oid right = ((const Pair *) b)->partition->table;

	return (left > right) - (left < right);
}

static int
compare_ranks(const void *a, const void *b)
{
	double left = ((const Visit *) a)->rank;
	double right = ((const Visit *) b)->rank;

	return (left > right) - (left < right);
}

/* Makes one visit of all the pairs that have the same partition. */
static void
visit_pairs(Visits *result, Pair *pairs, int count)
{
	Datum *elements = palloc(count * sizeof(Datum));
	int partitions = 0;
	int first = 0;

	qsort(pairs, count, sizeof(Pair), compare_tables);
	for (int i = 0; i < count; i++)
		partitions += i == 0 || compare_tables(&pairs[i - 1], &pairs[i]) != 0;
	result->visits = palloc(partitions * sizeof(Visit));

	for (int i = 0; i < count; i++)
	{
		elements[i] = pairs[i].element;
		if (i + 1 < count && compare_tables(&pairs[i], &pairs[i + 1]) == 0)
			continue;
		add_visit(result, pairs[i].partition, elements + first, i + 1 - first);
		first = i + 1;
	}
	qsort(result->visits, result->count, sizeof(Visit), compare_ranks);
}

/*
 * Appends a pair for each leaf in the list.  Returns false if there is no room.
 */
static bool
add_pairs(StringInfo pairs, const PartitionList *list, Datum element,
		  int element_count)
{
	Size limit = Min(MAX_PAIRS(element_count), MaxAllocSize / 2 / sizeof(Pair));

	if (list->reusable || pairs->len / sizeof(Pair) + list->count > limit)
		return false;
	for (int i = 0; i < list->count; i++)
	{
		Pair pair = {list->members[i], element};

		if (!pair.partition->partitioned)
			appendBinaryStringInfoNT(pairs, (char *) &pair, sizeof(Pair));
	}
	return true;
}

static void
choose_for_array(VisitChooser *chooser, const Sought *sought, Key *key,
				 Visits *result)
{
	const IndexDef *def = chooser->filter.scope.cached->def;
	int column = sought->array_column;
	ArrayType *array = DatumGetArrayTypeP(sought->key.values[column]);
	bool everywhere = false;
	StringInfoData pairs;
	Datum *elements;
	bool *nulls;
	int count;
	int kept = 0;
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment,
					  &elements, &nulls, &count);
	initStringInfo(&pairs);
	for (int i = 0; i < count; i++)
	{
		if (nulls[i])
			continue;
		CHECK_FOR_INTERRUPTS();
		key->values[column] = gate_key_value(
			&def->key_columns[column], elements[i], sought->types[column]);
		if (!locate(chooser, key, result))
			continue;
		elements[kept++] = elements[i];
		everywhere = everywhere || !add_pairs(&pairs, &chooser->partitions,
											  elements[i], count);
	}

	if (everywhere)
	{
		partition_list_fill(&chooser->partitions, def, NULL);
		check_snapshot(chooser, result);
		visit_all(result, &chooser->partitions, elements, kept);
	}
	else
		visit_pairs(result, (Pair *) pairs.data,
					(int) (pairs.len / sizeof(Pair)));
}

/*
 * Locks and returns the partitions to search, under the active snapshot.
 * Allocates in the current memory context.
 */
Visits
visits_choose(VisitChooser *chooser, const Sought *sought, VisitsMode mode)
{
	const IndexDef *def = chooser->filter.scope.cached->def;
	Visits result = {0};
	Key key;

	chooser->mode = mode;
	for (int i = 0; i < def->layout.column_count; i++)
	{
		key.isnull[i] = sought->key.isnull[i];
		key.values[i] =
			key.isnull[i] || i == sought->array_column
				? 0
				: gate_key_value(&def->key_columns[i], sought->key.values[i],
								 sought->types[i]);
	}
	if (sought->array_column != NO_ARRAY)
		choose_for_array(chooser, sought, &key, &result);
	else if (locate(chooser, &key, &result))
		visit_all(&result, &chooser->partitions, NULL, 0);

	/* Asking has refreshed the handle. */
	result.filter = chooser->filter.scope.cached->filter;
	return result;
}
