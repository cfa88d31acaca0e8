/*
 * step.c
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
#include "utils/guc.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/wait_event.h"

#include "step.h"
#include "visits.h"

static Oid own_role;
static int own_security;
static int settings_level;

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
	GetUserIdAndSecContext(&own_role, &own_security);
	settings_level = NewGUCNestLevel();
	MemoryContextSwitchTo(caller);
}

/* An operator class can name any function, so we go on as the table's owner. */
bool
step_lock_table(Oid table, LOCKMODE mode)
{
	HeapTuple row;

	if (!ConditionalLockRelationOid(table, mode))
		return false;
	row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	if (HeapTupleIsValid(row))
	{
		SetUserIdAndSecContext(((Form_pg_class) GETSTRUCT(row))->relowner,
							   own_security | SECURITY_RESTRICTED_OPERATION);
		ReleaseSysCache(row);
	}
	return true;
}

void
step_end(void)
{
	MemoryContext caller = CurrentMemoryContext;

	AtEOXact_GUC(false, settings_level);
	SetUserIdAndSecContext(own_role, own_security);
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
