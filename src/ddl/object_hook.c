/*
 * object_hook.c
 *		Invalidating a filter before DDL can let a row bypass its trigger.
 *
 * A trigger can be disabled and enabled again within one transaction, and leave
 * no trace in the catalog.  So any change to it invalidates the filter at once,
 * from the object access hook, when the command already holds its lock.  A
 * worker cannot check the trigger again until that lock is released, and a
 * build that checked it earlier is cancelled, as the invalidation counter has
 * changed.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_class.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_trigger.h"
#include "miscadmin.h"
#include "storage/sinval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "ddl/object_hook.h"
#include "ddl/partition_rewrite.h"
#include "metadata/trigger_def.h"
#include "shmem/registry.h"
#include "shmem/worker_queue.h"
#include "write/row_counts.h"

static object_access_hook_type next_object_access_hook;

/* What to do when the transaction ends */
static bool needs_worker;
static bool may_add_filter;
static bool may_affect_any_filter;
static SharedInvalidationMessage *messages;
static int message_count;
static List *new_partitions; /* pairs of OIDs: a filter's trigger, a table */
static Oid created_database;
static Oid dropped_database;

/*
 * Invalidates the filter that has this trigger, if any, and requests a worker
 * run for when the transaction ends.
 */
void
object_hook_invalidate(Oid trigger)
{
	registry_invalidate((FilterId){MyDatabaseId, trigger});
	needs_worker = may_add_filter = true;
}

/*
 * PostgreSQL gives every partition a copy of a trigger, which cannot be
 * dropped, and postgres_fdw adds RETURNING for any AFTER ROW trigger, even a
 * disabled one.
 */
static void
warn_of_foreign_partition(Form_pg_trigger trigger)
{
	ereport(
		WARNING, errcode(ERRCODE_WARNING),
		errmsg(
			"foreign partition \"%s\" gets a copy of the filter's trigger \"%s\"",
			get_rel_name(trigger->tgrelid), NameStr(trigger->tgname)),
		errdetail(
			"The filter is not used while its table has a foreign partition. Because of the trigger, postgres_fdw reads back each row that it writes, which needs the SELECT privilege on the remote table."),
		errhint("Remove the filter with username_bloom.detach()."));
}

static void
filter_trigger_created(Form_pg_trigger trigger, Oid root)
{
	if (get_rel_relkind(trigger->tgrelid) == RELKIND_FOREIGN_TABLE &&
		trigger->tgfoid == trigger_def_function())
		warn_of_foreign_partition(trigger);
	row_counts_restart(trigger->tgrelid, root);
	if (trigger->oid != root)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		new_partitions =
			lappend(new_partitions, list_make2_oid(root, trigger->tgrelid));
		MemoryContextSwitchTo(caller);
	}
}

/*
 * Invalidates the trigger's filter, if it has one.
 *
 * A partition's copy of the trigger is created and dropped only with the
 * original, or as the partition is attached and detached.  That leaves the
 * filter right for the other partitions: see filter/partition.c.
 */
static void
trigger_changed(Oid trigger, ObjectAccessType access)
{
	Form_pg_trigger row = trigger_def_row(trigger, SnapshotSelf);
	FilterId id = {MyDatabaseId, trigger_def_root(trigger, SnapshotSelf)};

	/* A filter's trigger may have just been given another name and function. */
	if (id.trigger == trigger || access == OAT_POST_ALTER)
		needs_worker |= registry_invalidate(id);
	if (row == NULL || !trigger_def_may_be_filters(row))
		return;
	needs_worker = true;
	may_add_filter |= id.trigger == trigger;
	if (access == OAT_POST_CREATE)
		filter_trigger_created(row, id.trigger);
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
		trigger_changed(object, access);
	else if (class == AttrDefaultRelationId && access == OAT_POST_CREATE)
		partition_rewrite_note_default(object, column);
	else if (class == RelationRelationId && access == OAT_POST_ALTER &&
			 column == 0)
		partition_rewrite_note_relation(object);
	else if (class == AccessMethodOperatorRelationId ||
			 class == AccessMethodProcedureRelationId ||
			 (class == NamespaceRelationId && access == OAT_POST_ALTER))
	{
		/*
		 * No relation is invalidated, but an operator family decides a filter's
		 * encoding, and entries hold their schema's name.
		 */
		may_affect_any_filter = true;
	}
	else if (class == DatabaseRelationId && access == OAT_DROP)
		dropped_database = object;
	else if (class == DatabaseRelationId && access == OAT_POST_CREATE)
	{
		/* Drop any filters left by an earlier database with this OID. */
		registry_forget_database(object);
		created_database = object;
	}
}

/*
 * Marks the filters of the relations that a committed transaction changed.  The
 * launcher gets the same messages, but loses them if their queue overflows.
 */
static void
note_changed_relations(void)
{
	ListCell *cell;

	foreach (cell, new_partitions)
		registry_note_relation(
			(FilterId){MyDatabaseId, linitial_oid(lfirst(cell))},
			lsecond_oid(lfirst(cell)));
	for (int i = 0; i < message_count; i++)
	{
		if (messages[i].id == SHAREDINVALRELCACHE_ID)
			registry_note_change(messages[i].rc.dbId, messages[i].rc.relId);
	}
	if (may_add_filter)
		registry_note_new_filters(MyDatabaseId);
	if (may_affect_any_filter)
		needs_worker |= registry_note_change(MyDatabaseId, InvalidOid);
}

/*
 * Invalidates the database's filters if this transaction began in recovery and
 * wrote after a promotion, which SET TRANSACTION READ WRITE allows.
 *
 * Promotion gives prepared transactions their locks without looking for
 * conflicts.  So a writer's lock from before it does not wait for one that
 * enables the trigger, and a worker could not tell that rows had bypassed it.
 */
static void
invalidate_if_begun_in_recovery(void)
{
	ListCell *cell;

	if (!TransactionStartedDuringRecovery() ||
		!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		return;
	foreach (cell, registry_list(MyDatabaseId))
		needs_worker |= registry_invalidate(*(FilterId *) lfirst(cell));
}

/* At transaction end, acts on the DDL that was seen. */
static void
transaction_event(XactEvent event, void *arg)
{
	bool committed = event == XACT_EVENT_COMMIT;
	bool init_file;

	/* This allocates memory, so it must not wait until after the commit. */
	if (event == XACT_EVENT_PRE_COMMIT)
		message_count =
			xactGetCommittedInvalidationMessages(&messages, &init_file);
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		invalidate_if_begun_in_recovery();
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE ||
		event == XACT_EVENT_PARALLEL_PRE_COMMIT)
		return;

	if (committed)
		note_changed_relations();

	/* Even after a rollback, the invalidated filter needs a rebuild. */
	if (needs_worker)
		worker_queue_request(MyDatabaseId);

	/* A new database may have copied filters' triggers from its template. */
	if (committed && OidIsValid(created_database))
		worker_queue_request(created_database);
	if (committed && OidIsValid(dropped_database))
		registry_forget_database(dropped_database);

	needs_worker = may_add_filter = may_affect_any_filter = false;
	message_count = 0;
	new_partitions = NIL;
	created_database = dropped_database = InvalidOid;
}

/* Installs the hooks.  Call while the library is being preloaded. */
void
object_hook_init(void)
{
	Assert(process_shared_preload_libraries_in_progress);
	next_object_access_hook = object_access_hook;
	object_access_hook = object_accessed;
	RegisterXactCallback(transaction_event, NULL);
}
