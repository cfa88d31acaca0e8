/*
 * username_bloom.c
 *		Loading the library.
 *
 * When preloaded, the library sets up shared memory, its hooks and the
 * launcher.  When loaded later it only locks the tables of lookups, and
 * every lookup goes to the index.
 */
#include "postgres.h"

#include "fmgr.h"
#include "miscadmin.h"

#include "base/backend_cache.h"
#include "base/compat.h"
#include "base/settings.h"
#include "build/launcher.h"
#include "ddl/executor_hook.h"
#include "ddl/object_hook.h"
#include "ddl/utility_hook.h"
#include "planner/planner_hook.h"
#include "replay/redo_hook.h"
#include "shmem/setup.h"
#include "unique/check.h"
#include "write/row_counts.h"
#include "write/when_clause.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

/* Module load callback */
void
_PG_init(void)
{
	settings_define();
	cache_init();
	planner_hook_init();
	if (!process_shared_preload_libraries_in_progress)
		return;

	shmem_setup_init();
	row_counts_init();
	when_clause_compile_unique = unique_check_compile;
	executor_hook_init();
	object_hook_init();
	utility_hook_init();
	redo_hook_init();

	/* pg_upgrade must have the databases to itself. */
	if (!IsBinaryUpgrade)
		launcher_register();
}
