/*
 * snapshot_renew.c
 *		Renewing a snapshot that is older than a statement's locks.
 *
 * PostgreSQL locks a statement's tables and then takes its snapshot, because an
 * older one sees no rows in a table that was truncated and loaded again.  A
 * scan that locks partitions only when it knows its key must make up for that.
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "base/snapshot_notes.h"
#include "scan/snapshot_renew.h"

uint64 snapshot_renewals;

/*
 * True if the snapshot was taken for this statement: it is new, active once,
 * and registered only by the QueryDesc and the executor.  Any other is older
 * than the locks of plain SQL too.  Call while the plan is initialized.
 */
bool
snapshot_is_renewable(const EState *executor)
{
	Snapshot snapshot = executor->es_snapshot;

	return !IsolationUsesXactSnapshot() && !IsInParallelMode() &&
		   executor->es_epq_active == NULL && IsMVCCSnapshot(snapshot) &&
		   !snapshot_has_note(snapshot, SNAPSHOT_WAS_USED) &&
		   snapshot->active_count == 1 && snapshot->regd_count == 2;
}

static TransactionId *
copy_xids(const TransactionId *xids, size_t count)
{
	TransactionId *copy = MemoryContextAlloc(TopTransactionContext,
											 count * sizeof(TransactionId));

	return count > 0 ? memcpy(copy, xids, count * sizeof(TransactionId)) : copy;
}

/*
 * Makes a snapshot see what has committed by now.  It is changed in place,
 * since the executor and its caller point to it.  Its xmin stays: that is only
 * a lower bound, and the registered snapshots are ordered by it.
 */
void
snapshot_renew(Snapshot snapshot)
{
	Snapshot now = GetLatestSnapshot();

	snapshot->xmax = now->xmax;
	snapshot->xcnt = now->xcnt;
	snapshot->xip = copy_xids(now->xip, now->xcnt);
	snapshot->subxcnt = now->subxcnt;
	snapshot->subxip = copy_xids(now->subxip, now->subxcnt);
	snapshot->suboverflowed = now->suboverflowed;
	snapshot->takenDuringRecovery = now->takenDuringRecovery;
	snapshot_remove_note(snapshot, SNAPSHOT_PREDATES_WAIT);
	snapshot_renewals++;
}
