/*
 * lookup.c
 *		Deciding whether a key is taken: by the filter, or else by the index.
 *
 * Locks are taken and privileges checked once per statement.  After that, a
 * name that the filter lacks costs one hash and one cache line.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "filter/partition_locate.h"
#include "lookup/index_access.h"
#include "lookup/lookup.h"
#include "shmem/filter_access.h"

/*
 * Opens the target.  If a migration gave relid's name to another relation while
 * this statement waited for it, the statement's later rows go there too.
 */
static Target *
open_target(const Lookup *lookup, Oid relid)
{
	if (relid == lookup->relid && relid != lookup->resolved_relid)
	{
		Target *target = target_open(lookup->resolved_relid, TARGET_TO_ASK);

		if (get_rel_relkind(relid) == '\0' ||
			target_was_migrated_since(target, GetActiveSnapshot()))
			return target;
	}
	return target_open(relid, TARGET_TO_ASK);
}

/*
 * The slow path of lookup_open: locks the target, checks privileges, and
 * decides whether the filter and a direct index probe may be used.  Returns
 * true if the target was loaded anew; then lookup->context is a new child of
 * "parent".
 */
bool
lookup_reopen(Lookup *lookup, Oid relid, MemoryContext parent)
{
	Target *target = open_target(lookup, relid);
	CachedFilter *cached = &target->cached;
	bool renewed = target->serial != lookup->serial;

	lookup->relid = relid;
	lookup->resolved_relid =
		relid != DEFAULT_TARGET ? target->named.relid : DEFAULT_TARGET;
	lookup->role = GetUserId();
	lookup->in_referential_action = InNoForceRLSOperation();

	/* While relid stands for another relation, that is checked at each call. */
	lookup->cache_counter =
		relid == lookup->resolved_relid ? target->cache_counter : 0;
	lookup->target = target;
	lookup->scope = (VerdictScope){
		.cached = cached,
		.partitions =
			target_is_partitioned(target) ? &lookup->partitions : NULL,
		.has_row_security = target_has_row_security(target)};

	/* A probe of the index would find hidden rows, or miss visible ones. */
	lookup->needs_planner =
		lookup->scope.has_row_security ||
		cached->eligibility->tree->incomplete_reason != NULL ||
		(cached->leaf != NULL && leaf_index_needs_planner(cached->leaf));
	if (renewed)
	{
		lookup->context = cache_renew_context(lookup->context, parent);
		key_init(&lookup->evaluator, target->def, lookup->context);
		lookup->partitions = (PartitionList){.context = lookup->context};
		lookup->serial = target->serial;
	}
	return renewed;
}

/* Also locks the partitions that may hold the key, if there are any. */
static inline Verdict
ask_filter(Lookup *lookup, const Key *key)
{
	return (lookup->scope.partitions != NULL ? partition_locate
											 : verdict_for_key)(
		&lookup->scope, &lookup->evaluator.encoder, key);
}

static inline IndexAccess
begin_index_access(Lookup *lookup)
{
	return (IndexAccess){.target = lookup->target,
						 .scope = &lookup->scope,
						 .encoder = &lookup->evaluator.encoder,
						 .partitions = &lookup->partitions,
						 .needs_planner = lookup->needs_planner};
}

/*
 * Returns false if no row can match.  With one column the key is compared by
 * "=", which NULL never satisfies; with several, NULL stands for IS NULL.
 */
static inline bool
compute_key(Lookup *lookup, Key *key)
{
	return key_compute(&lookup->evaluator, key) ||
		   lookup->target->def->key_input_count > 1;
}

/*
 * Like compute_key(), with this value in "column".  A value that is itself the
 * key does not go through the evaluator.
 */
static inline bool
compute_key_with(Lookup *lookup, int column, NullableDatum value, Key *key)
{
	if (lookup->evaluator.is_one_column)
	{
		Assert(lookup->target->def->key_input_count == 1);
		key->values[0] = value.value;
		key->isnull[0] = value.isnull;
		return !value.isnull;
	}
	key_set_column(&lookup->evaluator, column, value.value, value.isnull);
	return compute_key(lookup, key);
}

/*
 * True if a row visible to the active snapshot has the key whose columns are
 * set in lookup->evaluator.  Call lookup_open first.
 */
bool
lookup_is_taken(Lookup *lookup)
{
	Verdict verdict;
	bool taken = false;
	Key key;

	if (!compute_key(lookup, &key))
		return false;
	verdict = ask_filter(lookup, &key);
	if (verdict != FILTER_LACKS)
	{
		IndexAccess access = begin_index_access(lookup);

		taken = index_access_finds(&access, &key);
		index_access_end(&access);
	}
	filter_count(&lookup->target->cached.filter, 1, verdict == FILTER_LACKS,
				 verdict == FILTER_PASSES && !taken);
	return taken;
}

/*
 * Like lookup_is_taken, but never reads the index: returns true unless the
 * filter is in use and lacks the key.
 */
bool
lookup_might_contain(Lookup *lookup)
{
	Key key;

	key_compute(&lookup->evaluator, &key);
	return ask_filter(lookup, &key) != FILTER_LACKS;
}

/* Sets verdicts[i] for each pending value that the filter can be used for. */
static void
ask_filter_each(Lookup *lookup, int column, const NullableDatum *values,
				int count, Answer *answers, Verdict *verdicts)
{
	VerdictScope scope = lookup->scope;
	PartitionMap *map =
		scope.partitions != NULL ? partition_locate_map(&scope) : NULL;
	VerdictBatch batch;
	int lacking;

	if (map != NULL)
		scope.partitions = &map->summary;
	if ((map != NULL && map->unheld_count > 0) ||
		!verdict_batch_begin(&batch, &scope))
		return;
	for (int i = 0; i < count; i++)
	{
		Key key;

		if (answers[i] != ANSWER_PENDING)
			continue;
		CHECK_FOR_INTERRUPTS();
		if (!compute_key_with(lookup, column, values[i], &key))
		{
			answers[i] = ANSWER_FREE;
			continue;
		}
		if (scope.partitions != NULL && map == NULL)
			partition_list_fill(scope.partitions, lookup->target->def, &key);
		verdict_batch_add(&batch, &lookup->evaluator.encoder, &key, i);
	}
	lacking = verdict_batch_finish(&batch, verdicts);
	filter_count(&lookup->target->cached.filter, lacking, lacking, 0);
}

/* Answers for each pending value: by its verdict, or else by the index. */
static void
ask_index_each(Lookup *lookup, int column, const NullableDatum *values,
			   int count, Answer *answers, const Verdict *verdicts)
{
	Filter *filter = &lookup->target->cached.filter;
	IndexAccess access = begin_index_access(lookup);

	for (int next = 0; next < count;)
	{
		Key keys[INDEX_PROBE_GROUP];
		int places[INDEX_PROBE_GROUP];
		bool found[INDEX_PROBE_GROUP];
		int size = 0;

		for (; next < count && size < INDEX_PROBE_GROUP; next++)
		{
			if (answers[next] != ANSWER_PENDING)
				continue;
			answers[next] = ANSWER_FREE;
			if (verdicts[next] == FILTER_LACKS)
				continue;
			CHECK_FOR_INTERRUPTS();
			if (compute_key_with(lookup, column, values[next], &keys[size]))
				places[size++] = next;
			else
				filter_count(filter, 1, 0, 0);
		}
		if (size > 0)
			index_access_finds_each(&access, keys, size, found);
		for (int i = 0; i < size; i++)
		{
			answers[places[i]] = found[i] ? ANSWER_TAKEN : ANSWER_FREE;
			filter_count(filter, 1, 0,
						 verdicts[places[i]] == FILTER_PASSES && !found[i]);
		}
	}
	index_access_end(&access);
}

/*
 * Looks up many keys that differ in one column.  Each answers[i] that is
 * ANSWER_PENDING becomes ANSWER_FREE or ANSWER_TAKEN, for the key with
 * values[i] in "column" and the other columns as set in lookup->evaluator.
 * Call lookup_open first.
 */
void
lookup_each(Lookup *lookup, int column, const NullableDatum *values, int count,
			Answer *answers)
{
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "username_bloom batch", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	Assert(column >= 0 && column < lookup->target->def->key_input_count);
	Assert(count >= 0);

	for (int first = 0; first < count; first += FILTER_BATCH_SIZE)
	{
		int size = Min(FILTER_BATCH_SIZE, count - first);
		Verdict verdicts[FILTER_BATCH_SIZE] = {FILTER_NOT_USED};

		ask_filter_each(lookup, column, values + first, size, answers + first,
						verdicts);
		ask_index_each(lookup, column, values + first, size, answers + first,
					   verdicts);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
