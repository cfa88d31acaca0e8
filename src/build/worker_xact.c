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
static OwnRights own_rights;

/*
 * DROP DATABASE, CREATE DATABASE ... TEMPLATE and their like lock the database,
 * and then give its connections five seconds to leave.
 */
static bool
database_is_wanted(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, InvalidOid, DatabaseRelationId, MyDatabaseId, 0);
	return LockAcquire(&tag, RowExclusiveLock, false, true) ==
		   LOCKACQUIRE_NOT_AVAIL;
}

void
step_begin(void)
{
	MemoryContext caller = CurrentMemoryContext;

	CHECK_FOR_INTERRUPTS();
	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	if (database_is_wanted())
	{
		visits_report(VISIT_POSTPONED);
		proc_exit(0);
	}
	PushActiveSnapshot(GetTransactionSnapshot());
	acting_as_owner = false;
	MemoryContextSwitchTo(caller);
}

/* An operator class can name any function, so we go on as the table's owner. */
bool
step_lock_table(Oid table, LOCKMODE mode)
{
	if (!ConditionalLockRelationOid(table, mode))
		return false;
	own_rights = owner_begin(table);
	acting_as_owner = true;
	return true;
}

void
step_end(void)
{
	MemoryContext caller = CurrentMemoryContext;

	if (acting_as_owner)
		owner_end(own_rights);
	PopActiveSnapshot();
	CommitTransactionCommand();
	MemoryContextSwitchTo(caller);
}

void
step_pause(void)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 STEP_PAUSE_MS, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
}
