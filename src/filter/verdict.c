/*
 * verdict.c
 *		Whether a filter may be trusted for a key, now, and what it says.
 *
 * Lookups, the gate and verify() all ask here.  A filter's "no" is passed on
 * only if all of these hold:
 *
 * 1. The bits are complete.  They were built from the index that this
 *    transaction sees, and hold each partition that the caller would read.
 * 2. The snapshot sees no row whose key they may lack even so: one that is
 *    older than the index, or one of this transaction's that the trigger has
 *    not seen.
 * 3. The session has no need of the index itself.
 * 4. After the key was tested, the bits are still those that 1 was true of, and
 *    the snapshot has not become too old.
 *
 * The caller has taken its snapshot, and has locked the scope's tables.
 */
#include "postgres.h"

#include "pgstat.h"
#include "access/parallel.h"
#include "access/xact.h"
#include "access/xlogrecovery.h"

#include "base/settings.h"
#include "filter/verdict.h"
#include "write/row_counts.h"

/* Refreshes the handle.  Asks for a build if the bits are merely missing. */
static inline bool
bits_cover_index(CachedFilter *cached)
{
	if (!cached->attached)
		return false;
	filter_refresh(&cached->filter);
	if (cached->eligibility->unusable_reason != NULL)
		return false;
	if (likely(filter_covers(&cached->filter, &cached->eligibility->source)))
		return true;
	filter_request_build(&cached->filter);
	return false;
}

static inline bool
list_is_known_held(const PartitionList *list, const Filter *filter)
{
	return list->held && list->held_by == filter_bits_id(filter);
}

/* Asks for a worker if a partition is missing. */
static bool
bits_hold_partitions(CachedFilter *cached, PartitionList *list)
{
	if (list_is_known_held(list, &cached->filter))
		return true;
	if (list->is_summary)
		return false;
	for (int i = 0; i < list->count; i++)
	{
		Partition *partition = list->members[i];

		if (partition->partitioned)
			continue;
		if (!partition_is_in_filter(partition, cached))
		{
			filter_request_build(&cached->filter);
			return false;
		}
		list->has_earlier_query |= partition->has_earlier_query;
	}
	list->held = true;
	list->held_by = filter_bits_id(&cached->filter);
	return true;
}

/* Rule 1.  It is all that a copy of the bits for a client needs. */
bool
verdict_bits_are_complete(const VerdictScope *scope)
{
	return bits_cover_index(scope->cached) &&
		   (scope->partitions == NULL ||
			bits_hold_partitions(scope->cached, scope->partitions));
}

/*
 * True if this transaction may have begun on a standby.  A parallel worker is
 * not told when its leader's began, only whether the server has been one.
 */
static bool
may_have_begun_in_recovery(void)
{
	static int was_standby = -1; /* saves a spinlock for each key */

	if (!IsParallelWorker())
		return TransactionStartedDuringRecovery();
	if (was_standby < 0)
		was_standby = HotStandbyActive();
	return was_standby;
}

/*
 * True if the filter may lack a row of this transaction, which has an XID.  It
 * may have written past the trigger: see write/row_counts.c, and for one that
 * began in recovery, ddl/object_hook.c.  Or we may have been called from a WHEN
 * clause that runs between a row's index insertion and the filter's trigger.
 */
static bool
may_lack_own_row(const VerdictScope *scope)
{
	return may_have_begun_in_recovery() || row_counts_show_missed_rows() ||
		   (UPDATES_MAY_BE_OVERTAKEN && !pgstat_track_counts) ||
		   (scope->partitions != NULL
				? scope->partitions->has_earlier_query
				: cached_filter_has_earlier_query(scope->cached));
}

/* Rule 2.  A parallel worker reports its leader's XID. */
static inline bool
bits_cover_snapshot(const VerdictScope *scope)
{
	if (scope->partitions != NULL ? scope->partitions->needs_planner
								  : leaf_index_is_too_new(scope->cached->leaf))
		return false;
	return !TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		   scope->is_audit || !may_lack_own_row(scope);
}

/* Rule 3.  Returns why the index must answer, or NULL. */
const char *
verdict_session_objection(const VerdictScope *scope)
{
	if (!setting_enabled)
		return "username_bloom.enabled is off.";
	if (IsolationIsSerializable())
		return "A SERIALIZABLE transaction needs the index's predicate locks.";
	if (scope->has_row_security)
		return "Row-level security applies to this role.";
	return NULL;
}

static pg_attribute_always_inline bool
is_available(const VerdictScope *scope)
{
	return verdict_bits_are_complete(scope) && bits_cover_snapshot(scope) &&
		   (verdict_session_objection(scope) == NULL || scope->is_audit);
}

/* Rules 1 to 3: true if a key would get a verdict from the filter. */
bool
verdict_is_available(const VerdictScope *scope)
{
	return is_available(scope);
}

/* Says why a key would get no verdict from the filter, or returns NULL. */
const char *
verdict_objection(const VerdictScope *scope)
{
	const char *objection = verdict_session_objection(scope);

	if (objection != NULL)
		return objection;
	if (!bits_cover_index(scope->cached))
		return "The filter is not ready; username_bloom.filters has the reason.";
	if (!verdict_bits_are_complete(scope))
		return "The filter does not hold a partition yet.";
	if (!bits_cover_snapshot(scope) ||
		snapshot_may_be_too_old(GetActiveSnapshot()))
		return "The filter may lack rows that this transaction sees.";
	return NULL;
}

static pg_attribute_always_inline Verdict
locate(const VerdictScope *scope, KeyEncoder *encoder, const Key *key,
	   LocatorSlots *slots)
{
	Filter *filter = &scope->cached->filter;
	Verdict verdict;
	BitsId bits;

	if (!is_available(scope))
		return FILTER_NOT_USED;
	bits = filter_bits_id(filter);
	verdict = filter_locate(filter, bits, encoding_of_key(encoder, key), slots);
	return snapshot_may_be_too_old(GetActiveSnapshot()) ? FILTER_NOT_USED
														: verdict;
}

/*
 * Returns FILTER_LACKS only if no row in the scope that the active snapshot
 * sees has the key.  Allocates in the current memory context.
 */
Verdict
verdict_for_key(const VerdictScope *scope, KeyEncoder *encoder, const Key *key)
{
	return locate(scope, encoder, key, NULL);
}

/*
 * Like verdict_for_key(), but on FILTER_PASSES also fills *slots.  A partition
 * in the scope has no such row unless its locator_slot() is set.
 */
Verdict
verdict_locate(const VerdictScope *scope, KeyEncoder *encoder, const Key *key,
			   LocatorSlots *slots)
{
	return locate(scope, encoder, key, slots);
}

/*
 * Starts a batch of up to FILTER_BATCH_SIZE keys, whose cache lines are then
 * fetched together.  Returns false if the filter cannot be used for any.
 *
 * The caller may fill the scope's list of partitions anew for each key, so
 * those are checked as the keys are added.
 */
bool
verdict_batch_begin(VerdictBatch *batch, const VerdictScope *scope)
{
	VerdictScope without_partitions = *scope;
	PartitionList none = {0};

	if (scope->partitions != NULL)
		without_partitions.partitions = &none;
	if (!is_available(&without_partitions))
		return false;
	batch->scope = scope;
	filter_batch_begin(&batch->keys, &scope->cached->filter);
	return true;
}

/* True if the batch's bits may answer for the partitions now in its scope. */
bool
verdict_batch_covers_partitions(const VerdictBatch *batch)
{
	const VerdictScope *scope = batch->scope;

	return is_available(scope) &&
		   list_is_known_held(scope->partitions, &batch->keys.filter);
}

/*
 * Stores the verdict for each key that the filter can be used for, as
 * verdict_for_key() would give it, and leaves the others as they are.  Returns
 * how many are FILTER_LACKS.
 */
int
verdict_batch_finish(VerdictBatch *batch, Verdict *verdicts)
{
	bool lacks[FILTER_BATCH_SIZE];
	int lacking = 0;

	if (!filter_batch_ask(&batch->keys, lacks) ||
		snapshot_may_be_too_old(GetActiveSnapshot()))
		return 0;
	for (int i = 0; i < batch->keys.count; i++)
	{
		verdicts[batch->places[i]] = lacks[i] ? FILTER_LACKS : FILTER_PASSES;
		lacking += lacks[i];
	}
	return lacking;
}
