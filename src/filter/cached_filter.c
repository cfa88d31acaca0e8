/*
 * cached_filter.c
 *		What a backend remembers of an index and its filter.
 *
 * Nothing here takes a lock on a relation or checks a privilege.  The caller
 * holds the locks that keep the index from changing, and discards the
 * CachedFilter when one of its relations is invalidated.
 *
 * For a partitioned index all this says nothing of the partitions, which
 * partition.c checks one by one.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/transam.h"
#include "access/xact.h"
#include "access/xlogrecovery.h"
#include "utils/snapmgr.h"

#include "filter/cached_filter.h"
#include "filter/earlier_triggers.h"
#include "write/row_counts.h"

/* Sets up *cached. The eligibility is not copied, and must last as long. */
void
cached_filter_init(CachedFilter *cached, Eligibility *eligibility)
{
	Assert(eligibility->tree != NULL);

	*cached = (CachedFilter){.eligibility = eligibility};
	cached->attached = eligibility->registration != NULL && registry_exists();
	filter_init(&cached->filter, cached->attached
									 ? filter_id_of(eligibility->registration)
									 : (FilterId){0});
}

/*
 * True if the filter holds the key of every row whose triggers have run.  If it
 * does not although the catalog allows it, this asks for a build.
 */
bool
cached_filter_is_built(CachedFilter *cached)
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
 * True if the filter may lack a row that this transaction wrote.  Then it has
 * an XID, which its parallel workers also report.
 *
 * We may have been called from a WHEN clause that runs between a row's index
 * insertion and the filter's trigger.  And the transaction may have written
 * past the trigger: see write/row_counts.c, and ddl/object_hook.c for one that
 * began in recovery.
 */
static bool
may_lack_own_row(CachedFilter *cached)
{
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return false;
	if (may_have_begun_in_recovery() || row_counts_show_missed_rows())
		return true;
	if (!cached->triggers_checked)
	{
		cached->has_earlier_query = earlier_triggers_may_run_query(
			cached->eligibility->registration, cached->eligibility->def->table);
		cached->triggers_checked = true;
	}
	return cached->has_earlier_query;
}

/*
 * True if the filter holds the key of every row that this transaction can see,
 * so that a lookup may use it.  Like cached_filter_is_built(), may ask for a
 * build.
 */
bool
cached_filter_is_ready(CachedFilter *cached)
{
	return cached_filter_is_built(cached) && !may_lack_own_row(cached);
}

/* True if the index is not partitioned, and has indcheckxmin set. */
bool
cached_filter_needs_xmin_check(const CachedFilter *cached)
{
	const IndexTree *tree = cached->eligibility->tree;

	return !tree->partitioned &&
		   TransactionIdIsValid(
			   ((LeafIndex *) linitial(tree->leaves))->built_by);
}

/* True if the index is not partitioned, and leaf_index_is_too_new(). */
bool
cached_filter_index_is_too_new(const CachedFilter *cached)
{
	const IndexTree *tree = cached->eligibility->tree;

	return !tree->partitioned && leaf_index_is_too_new(linitial(tree->leaves));
}

/*
 * True if this was set up on a standby that has been promoted since.  Promotion
 * sends no invalidation message, so the caller must discard it.
 */
bool
cached_filter_predates_promotion(const CachedFilter *cached)
{
	return cached->eligibility->source.from_replay && !RecoveryInProgress();
}
