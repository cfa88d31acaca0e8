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
#include "lookup/index_probe.h"
#include "lookup/lookup.h"
#include "shmem/filter_access.h"

/* State for reading the index; set up at the first name that needs it */
typedef struct IndexAccess
{
	const LeafIndex *leaf; /* the index that "probe" has open, or NULL */
	bool has_own_snapshot;
	IndexProbe probe;
} IndexAccess;

/*
 * Opens the target.  If a migration gave relid's name to another relation while
 * this statement waited for it, the statement's later rows go there too.
 */
static Target *
open_target(const Lookup *lookup, Oid relid)
{
	if (relid == lookup->relid && relid != lookup->resolved_relid)
	{
		Target *target = target_open(lookup->resolved_relid);

		if (get_rel_relkind(relid) == '\0' ||
			target_was_migrated_since(target, GetActiveSnapshot()))
			return target;
	}
	return target_open(relid);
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

/* Locks the partitions that can hold the key, if there are any. */
static inline void
find_partitions(Lookup *lookup, const Key *key)
{
	if (lookup->partitioned)
		partition_list_fill(&lookup->partitions, lookup->target->def, key);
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
	verdict = filter_ask(&cached->filter, cached->eligibility->source, bytes);
	return verdict != FILTER_NOT_USED && filter_bits_id(&cached->filter) == bits
			   ? verdict
			   : FILTER_NOT_USED;
}

/* Tests one key.  Call find_partitions first. */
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
			: filter_ask(&cached->filter, cached->eligibility->source, bytes);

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

static void
end_probe(IndexAccess *access)
{
	if (access->leaf != NULL)
		index_probe_end(&access->probe);
	access->leaf = NULL;
}

static void
end_access(IndexAccess *access)
{
	end_probe(access);
	if (access->has_own_snapshot)
		PopActiveSnapshot();
}

/*
 * If a migration committed between our snapshot and our lock, most likely while
 * we waited for that lock, the snapshot may see no rows.  Under READ COMMITTED
 * we then take the snapshot that a query would have had, and return true.
 */
static bool
renew_snapshot(const Lookup *lookup, IndexAccess *access)
{
	Target *target = lookup->target;
	CommandId command = GetActiveSnapshot()->curcid;

	if (IsolationUsesXactSnapshot() ||
		!(target_was_migrated_since(target, GetActiveSnapshot()) ||
		  partition_list_was_migrated_since(&lookup->partitions,
											GetActiveSnapshot())))
		return false;
	if (IsInParallelMode())
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg(
				"the table of index \"%s\" was rewritten during a parallel query",
				target->def->name),
			errhint("Run the statement again."));
	end_access(access);
	PushCopiedSnapshot(GetLatestSnapshot());
	GetActiveSnapshot()->curcid = command;
	access->has_own_snapshot = true;
	return true;
}

static IndexProbe *
open_probe(const Lookup *lookup, IndexAccess *access, const LeafIndex *leaf)
{
	if (access->leaf != leaf)
	{
		end_probe(access);
		index_probe_begin(&access->probe, lookup->target->def, leaf);
		access->leaf = leaf;
	}
	return &access->probe;
}

/* The probe of a table that has no partitions and needs no planned query */
static IndexProbe *
open_only_probe(const Lookup *lookup, IndexAccess *access)
{
	Assert(!lookup->partitioned && !lookup->needs_planner);

	if (access->leaf == NULL)
		renew_snapshot(lookup, access);
	return open_probe(
		lookup, access,
		linitial(lookup->target->cached.eligibility->tree->leaves));
}

/*
 * True if a visible row has the key.  Call find_partitions first, and
 * end_access after the last key.
 */
static bool
ask_index(const Lookup *lookup, IndexAccess *access, const Key *key)
{
	const PartitionList *partitions = &lookup->partitions;
	bool found = false;

	Assert(ActiveSnapshotSet());

	if (lookup->needs_planner || partitions->needs_planner)
	{
		/* The query may lock children, so the snapshot is checked after it. */
		do
			found = planned_lookup_finds(lookup->target->query, key);
		while (renew_snapshot(lookup, access));
		return found;
	}

	if (!lookup->partitioned)
		return index_probe_finds(open_only_probe(lookup, access), key);

	renew_snapshot(lookup, access);
	for (int i = 0; i < partitions->count && !found; i++)
	{
		CHECK_FOR_INTERRUPTS();
		found =
			!partitions->members[i]->partitioned &&
			index_probe_finds(
				open_probe(lookup, access, partitions->members[i]->leaf), key);
	}
	return found;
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
	find_partitions(lookup, &key);
	verdict = ask_filter(lookup, &key);
	if (verdict != FILTER_LACKS)
	{
		IndexAccess access = {0};

		taken = ask_index(lookup, &access, &key);
		end_access(&access);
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
	find_partitions(lookup, &key);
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
	find_partitions(lookup, key);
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
		key_set_column(&lookup->evaluator, column, values[i].value,
					   values[i].isnull);
		if (!compute_key(lookup, &key))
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
		passed[places[i]] = !lacks[i];
		lacking += lacks[i];
	}
	filter_count_lookups(&lookup->target->cached.filter, lacking, FILTER_LACKS,
						 false);
}

/*
 * Like ask_index(), for up to INDEX_PROBE_GROUP keys.  Finds their partitions.
 */
static void
ask_index_of_group(Lookup *lookup, IndexAccess *access, const Key *keys,
				   int count, bool *found)
{
	if (!lookup->partitioned && !lookup->needs_planner)
	{
		index_probe_finds_each(open_only_probe(lookup, access), keys, count,
							   found);
		return;
	}
	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		find_partitions(lookup, &keys[i]);
		found[i] = ask_index(lookup, access, &keys[i]);
	}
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
			key_set_column(&lookup->evaluator, column, values[next].value,
						   values[next].isnull);
			answers[next] = ANSWER_FREE;
			if (compute_key(lookup, &keys[size]))
				places[size++] = next;
			else
				filter_count_lookups(filter, 1, FILTER_NOT_USED, false);
		}
		if (size > 0)
			ask_index_of_group(lookup, &access, keys, size, found);
		for (int i = 0; i < size; i++)
		{
			answers[places[i]] = found[i] ? ANSWER_TAKEN : ANSWER_FREE;
			filter_count_lookups(
				filter, 1, passed[places[i]] ? FILTER_PASSES : FILTER_NOT_USED,
				found[i]);
		}
	}
	end_access(&access);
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
