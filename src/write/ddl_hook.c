/*
 * ddl_hook.c
 *		Distrusting a filter before DDL can let a name past its trigger.
 *
 * A trigger can be disabled and enabled again within one transaction, and
 * leave no trace in the catalog.  So any change to it discards the filter at
 * once, from the object access hook, when the command already holds its lock.
 * A worker cannot check the trigger again until that lock is gone, and a build
 * that checked it earlier sees that the count of distrusts has moved.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_database.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "metadata/trigger_def.h"
#include "metadata/trigger_name.h"
#include "shmem/counters.h"
#include "shmem/registry.h"
#include "shmem/worker_queue.h"
#include "write/ddl_hook.h"

static object_access_hook_type next_object_access_hook;

/* What to do when the transaction ends */
static bool triggers_changed;
static Oid created_database;
static Oid dropped_database;

static void
invalidate_filter_of(Oid trigger)
{
	char *name = NULL;
	FilterId id = {MyDatabaseId,
				   trigger_def_root(trigger, SnapshotSelf, &name)};

	if (registry_invalidate(id) ||
		(name != NULL && trigger_name_has_prefix(name)))
		triggers_changed = true;
}

static void
object_accessed(ObjectAccessType access, Oid class, Oid object, int column,
				void *arg)
{
	if (next_object_access_hook != NULL)
		next_object_access_hook(access, class, object, column, arg);

	if (class == TriggerRelationId &&
		(access == OAT_POST_CREATE || access == OAT_POST_ALTER ||
		 access == OAT_DROP))
		invalidate_filter_of(object);
	else if (class == DatabaseRelationId && access == OAT_DROP)
		dropped_database = object;
	else if (class == DatabaseRelationId && access == OAT_POST_CREATE)
	{
		/* Whatever had this OID before has nothing to do with it. */
		registry_forget_database(object);
		created_database = object;
	}
}

static void
transaction_event(XactEvent event, void *arg)
{
	bool committed = event == XACT_EVENT_COMMIT;

	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE ||
		event == XACT_EVENT_PARALLEL_PRE_COMMIT)
		return;

	counters_flush();

	/* A rollback brings back the trigger, but not the bits. */
	if (triggers_changed)
		worker_queue_request(MyDatabaseId);

	/* Its template may have had filters. */
	if (committed && OidIsValid(created_database))
		worker_queue_request(created_database);
	if (committed && OidIsValid(dropped_database))
		registry_forget_database(dropped_database);

	triggers_changed = false;
	created_database = dropped_database = InvalidOid;
}

void
ddl_hook_init(void)
{
	next_object_access_hook = object_access_hook;
	object_access_hook = object_accessed;
	RegisterXactCallback(transaction_event, NULL);
}
