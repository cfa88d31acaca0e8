/*
 * lookup.c
 *		Deciding whether a key is taken: by the filter, or else by the index.
 *
 * Locks are taken and privileges checked once per statement.  After that, a
 * name that the filter lacks costs one hash and one cache line.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/settings.h"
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
	const Eligibility *eligibility = target->cached.eligibility;
	const IndexTree *tree = eligibility->tree;
	bool renewed = target->serial != lookup->serial;

	/*
	 * Row-level security hides indexed rows; a too new index lacks visible
	 * rows.
	 */
	bool rows_differ = target->rows_may_differ &&
					   (target_has_row_security(target) ||
						cached_filter_index_is_too_new(&target->cached));

	lookup->relid = relid;
	lookup->resolved_relid =
		relid != DEFAULT_TARGET ? target->named.relid : DEFAULT_TARGET;
	lookup->role = GetUserId();
	lookup->in_referential_action = InNoForceRLSOperation();

	/* While relid stands for another relation, that is checked at each call. */
	lookup->cache_counter =
		relid == lookup->resolved_relid ? target->cache_counter : 0;
	lookup->target = target;
	lookup->may_use_filter = !rows_differ;
	lookup->partitioned = tree->partitioned;
	lookup->needs_planner =
		rows_differ || tree->incomplete_reason != NULL ||
		(eligibility->source.from_replay && !tree->partitioned &&
		 ((LeafIndex *) linitial(tree->leaves))->unlogged);
	if (renewed)
	{
		lookup->context = cache_renew_context(lookup->context, parent);
		key_init(&lookup->evaluator, target->def, lookup->context);
		lookup->partitions = (PartitionList){.context = lookup->context};
		lookup->serial = target->serial;
	}
	return renewed;
}

/*
 * True if this lookup may use the filter.  Under SERIALIZABLE it may not, since
 * only an index scan takes the predicate lock.
 */
static inline bool
filter_is_usable(const Lookup *lookup)
{
	return cached_filter_is_ready(&lookup->target->cached) &&
		   lookup->may_use_filter && setting_enabled &&
		   !IsolationIsSerializable();
}

/* Tests a key against bits that hold the partitions just found for it. */
static Verdict
ask_filter_of_partitions(Lookup *lookup, KeyBytes bytes)
{
	CachedFilter *cached = &lookup->target->cached;
	Verdict verdict;
	BitsId bits;

	if (!filter_is_usable(lookup) ||
		!partition_list_is_ready(&lookup->partitions, cached))
		return FILTER_NOT_USED;
	bits = filter_bits_id(&cached->filter);
	verdict = filter_ask(&cached->filter, &cached->eligibility->source, bytes);
	return verdict != FILTER_NOT_USED && filter_bits_id(&cached->filter) == bits
			   ? verdict
			   : FILTER_NOT_USED;
}

/* Tests one key.  Call lookup_find_partitions first. */
static inline Verdict
ask_filter(Lookup *lookup, const Key *key)
{
	CachedFilter *cached = &lookup->target->cached;
	KeyBytes bytes;
	Verdict verdict;

	if (!filter_is_usable(lookup))
		return FILTER_NOT_USED;
	bytes = encoding_of_key(&lookup->evaluator.encoder, key);
	verdict =
		lookup->partitioned
			? ask_filter_of_partitions(lookup, bytes)
			: filter_ask(&cached->filter, &cached->eligibility->source, bytes);

	/* A build may have lost keys of a snapshot that is too old. */
	return snapshot_may_be_too_old(GetActiveSnapshot()) ? FILTER_NOT_USED
														: verdict;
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
	lookup_find_partitions(lookup, &key);
	verdict = ask_filter(lookup, &key);
	if (verdict != FILTER_LACKS)
	{
		IndexAccess access = {0};

		taken = index_access_finds(lookup, &access, &key);
		index_access_end(&access);
	}
	filter_count_lookups(&lookup->target->cached.filter, 1, verdict, taken);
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
	lookup_find_partitions(lookup, &key);
	return ask_filter(lookup, &key) != FILTER_LACKS;
}

/*
 * True if the batch's bits may answer for a key.  Locks its partitions, and may
 * refresh the target's handle.
 */
static inline bool
batch_holds_partitions(Lookup *lookup, const FilterBatch *batch, const Key *key)
{
	CachedFilter *cached = &lookup->target->cached;

	if (!lookup->partitioned)
		return true;
	lookup_find_partitions(lookup, key);
	return filter_is_usable(lookup) &&
		   filter_bits_id(&cached->filter) == filter_bits_id(&batch->filter) &&
		   partition_list_is_ready(&lookup->partitions, cached);
}

/*
 * Sets ANSWER_FREE for each pending value that the filter lacks, and passed[i]
 * for each that it may hold.  It does neither where the filter cannot be used.
 */
static void
ask_filter_each(Lookup *lookup, int column, const NullableDatum *values,
				int count, Answer *answers, bool *passed)
{
	FilterBatch batch;
	int places[FILTER_BATCH_SIZE];
	bool lacks[FILTER_BATCH_SIZE];
	int hashed = 0;
	int lacking = 0;

	Assert(count <= FILTER_BATCH_SIZE);

	if (!filter_is_usable(lookup))
		return;

	filter_batch_begin(&batch, &lookup->target->cached.filter);
	for (int i = 0; i < count; i++)
	{
		Key key;
		KeyBytes bytes;

		if (answers[i] != ANSWER_PENDING)
			continue;
		CHECK_FOR_INTERRUPTS();
		if (!compute_key_with(lookup, column, values[i], &key))
		{
			answers[i] = ANSWER_FREE;
			continue;
		}
		if (!batch_holds_partitions(lookup, &batch, &key))
			continue;
		bytes = encoding_of_key(&lookup->evaluator.encoder, &key);
		places[filter_batch_add(&batch, bytes)] = i;
		hashed++;
	}
	if (!filter_batch_ask(&batch, lacks) ||
		snapshot_may_be_too_old(GetActiveSnapshot()))
		return;

	for (int i = 0; i < hashed; i++)
	{
		if (lacks[i])
			answers[places[i]] = ANSWER_FREE;
		else
			passed[places[i]] = true;
		lacking += lacks[i];
	}
	filter_count_lookups(&lookup->target->cached.filter, lacking, FILTER_LACKS,
						 false);
}

/* Answers for each value that ask_filter_each() has left pending. */
static void
ask_index_each(Lookup *lookup, int column, const NullableDatum *values,
			   int count, Answer *answers, const bool *passed)
{
	Filter *filter = &lookup->target->cached.filter;
	IndexAccess access = {0};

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
			CHECK_FOR_INTERRUPTS();
			answers[next] = ANSWER_FREE;
			if (compute_key_with(lookup, column, values[next], &keys[size]))
				places[size++] = next;
			else
				filter_count_lookups(filter, 1, FILTER_NOT_USED, false);
		}
		if (size > 0)
			index_access_finds_each(lookup, &access, keys, size, found);
		for (int i = 0; i < size; i++)
		{
			answers[places[i]] = found[i] ? ANSWER_TAKEN : ANSWER_FREE;
			filter_count_lookups(
				filter, 1, passed[places[i]] ? FILTER_PASSES : FILTER_NOT_USED,
				found[i]);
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
		bool passed[FILTER_BATCH_SIZE] = {false};

		ask_filter_each(lookup, column, values + first, size, answers + first,
						passed);
		ask_index_each(lookup, column, values + first, size, answers + first,
					   passed);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}
