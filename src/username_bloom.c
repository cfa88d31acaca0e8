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

#include "base/backend_cache.h"
#include "write/when_clause.h"
#include "shmem/counters.h"
#include "write/ddl_hook.h"
#include "shmem/journal.h"
#include "build/launcher.h"
#include "shmem/persist.h"
#include "shmem/pool.h"
#include "shmem/registry.h"
#include "write/rename_hook.h"
#include "base/settings.h"
#include "write/redo_hook.h"
#include "shmem/worker_queue.h"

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
	RequestAddinShmemSpace(worker_queue_shmem_size());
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
	worker_queue_shmem_init();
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

	when_clause_init();
	ddl_hook_init();
	rename_hook_init();
	redo_hook_init();

	/* pg_upgrade must have the databases to itself. */
	if (!IsBinaryUpgrade)
		launcher_register();
}
