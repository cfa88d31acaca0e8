/*
 * worker_xact.c
 *		A worker's short transactions, which hold locks only briefly.
 *
 * A worker holds its locks and its snapshot for milliseconds at a time, and
 * never queues for a lock.  So DDL and VACUUM hardly notice even a long build,
 * and a worker is never part of a deadlock.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_database.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/latch.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

#include "base/compat.h"
#include "base/pause_point.h"
#include "base/run_as_owner.h"
#include "build/worker_xact.h"
#include "shmem/worker_queue.h"

static bool acting_as_owner;
static SavedUser saved_user;

/*
 * True if DROP DATABASE, CREATE DATABASE ... TEMPLATE or the like has locked
 * our database.  They give its connections five seconds to exit.
 */
static bool
database_is_locked(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	return LockAcquire(&tag, RowExclusiveLock, false, true) ==
		   LOCKACQUIRE_NOT_AVAIL;
}

/*
 * Begins a short transaction with an active snapshot, leaving the current
 * memory context as it is.  Exits the process instead if DDL has locked the
 * database.  For workers only.
 */
void
worker_xact_begin(void)
{
	MemoryContext caller = CurrentMemoryContext;

	Assert(worker_queue_is_worker_of(MyDatabaseId));
	Assert(!IsTransactionState());

	CHECK_FOR_INTERRUPTS();
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	if (database_is_locked())
	{
		worker_queue_report(WORKER_POSTPONED);
		proc_exit(0);
	}
	PushActiveSnapshot(GetTransactionSnapshot());
	acting_as_owner = false;
	MemoryContextSwitchTo(caller);
}

/*
 * Locks the table, or returns false rather than wait.  The table may turn out
 * to be gone.  On success the rest of the transaction runs as the table's
 * owner, because an operator class can name any function.  Call at most once
 * per transaction.
 */
bool
worker_xact_try_lock(Oid table, LOCKMODE mode)
{
	Assert(IsTransactionState());
	Assert(!acting_as_owner);

	if (!ConditionalLockRelationOid(table, mode))
		return false;
	saved_user = run_as_owner_begin(table);
	acting_as_owner = true;
	return true;
}

/*
 * Commits the short transaction, leaving the current memory context as it is.
 */
void
worker_xact_commit(void)
{
	MemoryContext caller = CurrentMemoryContext;

	Assert(IsTransactionState());
	Assert(ActiveSnapshotSet());

	if (acting_as_owner)
		run_as_owner_end(saved_user);
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}

/*
 * Exits if asked to, or if DDL has locked the database.  Call between
 * transactions.
 */
void
worker_xact_check_for_exit(void)
{
	worker_xact_begin();
	worker_xact_commit();
}

/* Waits before the next attempt at a lock. Call between transactions. */
void
worker_xact_sleep(void)
{
	Assert(!IsTransactionState());

	PAUSE_POINT("worker-retries-lock");
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 LOCK_RETRY_MS, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
}
