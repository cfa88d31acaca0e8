/*
 * worker_xact.c
 *		A worker's short transactions, which never keep anybody waiting.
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

#include "base/run_as_owner.h"
#include "build/worker_xact.h"
#include "shmem/worker_queue.h"

static bool acting_as_owner;
static SavedUser saved_user;

/*
 * DROP DATABASE, CREATE DATABASE ... TEMPLATE and their like lock the database,
 * and then give its connections five seconds to leave.
 */
static bool
database_is_locked(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	return LockAcquire(&tag, RowExclusiveLock, false, true) ==
		   LOCKACQUIRE_NOT_AVAIL;
}

void
worker_xact_begin(void)
{
	MemoryContext caller = CurrentMemoryContext;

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

/* An operator class can name any function, so we go on as the table's owner. */
bool
worker_xact_try_lock(Oid table, LOCKMODE mode)
{
	if (!ConditionalLockRelationOid(table, mode))
		return false;
	saved_user = run_as_owner_begin(table);
	acting_as_owner = true;
	return true;
}

void
worker_xact_commit(void)
{
	MemoryContext caller = CurrentMemoryContext;

	if (acting_as_owner)
		run_as_owner_end(saved_user);
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}

/* Between transactions: exits if asked to, or if DDL has locked the database.
 */
void
worker_xact_check_for_exit(void)
{
	worker_xact_begin();
	worker_xact_commit();
}

void
worker_xact_sleep(void)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 LOCK_RETRY_MS, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
}
