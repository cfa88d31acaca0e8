/*
 * username_bloom.c
 *		Loading the library.
 *
 * Loaded at server start, it sets up shared memory, hooks and the launcher.
 * Loaded later, it has none of them, and every lookup goes to the index.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "cache.h"
#include "clause.h"
#include "counters.h"
#include "guard.h"
#include "journal.h"
#include "launcher.h"
#include "persist.h"
#include "pool.h"
#include "registry.h"
#include "rename.h"
#include "settings.h"
#include "standby.h"
#include "visits.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static shmem_request_hook_type next_shmem_request_hook;
static shmem_startup_hook_type next_shmem_startup_hook;

static void
request_shmem(void)
{
	if (next_shmem_request_hook != NULL)
		next_shmem_request_hook();

	RequestAddinShmemSpace(pool_shmem_size());
	RequestAddinShmemSpace(counters_shmem_size());
	RequestAddinShmemSpace(journal_shmem_size());
	RequestAddinShmemSpace(visits_shmem_size());
	registry_shmem_request();
	standby_shmem_request();
}

static void
start_shmem(void)
{
	if (next_shmem_startup_hook != NULL)
		next_shmem_startup_hook();

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	pool_shmem_init();
	counters_shmem_init();
	journal_shmem_init();
	visits_shmem_init();
	registry_shmem_init();
	standby_shmem_init();
	LWLockRelease(AddinShmemInitLock);

	if (!IsUnderPostmaster)
		persist_start();
}

void
_PG_init(void)
{
	settings_define();
	cache_init();
	if (!process_shared_preload_libraries_in_progress)
		return;

	next_shmem_request_hook = shmem_request_hook;
	shmem_request_hook = request_shmem;
	next_shmem_startup_hook = shmem_startup_hook;
	shmem_startup_hook = start_shmem;

	clause_init();
	guard_init();
	rename_init();
	standby_init();

	/* pg_upgrade must have the databases to itself. */
	if (!IsBinaryUpgrade)
		launcher_register();
}
