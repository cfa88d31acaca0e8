/*
 * eligibility.c
 *		Checking that the catalog's current state allows a filter to be used.
 *
 * Lookups, workers and the filters view all use these checks, so that they
 * cannot disagree.
 *
 * A table can have more partitions than the lock table has room for.  So each
 * is checked on its own, under a lock that is released before the next is
 * taken.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "base/catalog.h"
#include "base/pause_point.h"
#include "base/settings.h"
#include "metadata/default_filter.h"
#include "metadata/eligibility.h"
#include "metadata/index_text.h"
#include "metadata/trigger_def.h"

/*
 * The filter's trigger on its locked table, or its copy on a locked partition;
 * NULL if there is none.  Opening each partition would take much longer.
 */
static Form_pg_trigger
find_trigger(const Registration *registration, Oid table)
{
	ListCell *cell;

	foreach (cell,
			 relation_row(table).relhastriggers ? trigger_def_rows(table) : NIL)
	{
		Form_pg_trigger row = catalog_form(lfirst(cell));

		if (row->oid == registration->trigger ||
			row->tgparentid == registration->trigger ||
			(OidIsValid(row->tgparentid) && !row->tgisinternal &&
			 trigger_def_root(row->tgparentid, NULL) == registration->trigger))
			return row;
	}
	return NULL;
}

/* What is wrong with the trigger, worded to follow its name, or NULL */
static const char *
check_trigger(const Registration *registration, Form_pg_trigger trigger)
{
	if (trigger == NULL)
		return "is missing";
	if (registration->replaced || !registration->feeds_every_row)
		return "has been replaced";
	if (trigger->tgenabled == TRIGGER_DISABLED)
		return "is disabled";
	if (trigger->tgenabled != TRIGGER_FIRES_ALWAYS)
		return "is no longer ENABLE ALWAYS";
	return NULL;
}

/*
 * Sets leaf->id, unless a row could be written to that partition without its
 * key being added to the filter.  The caller has locked the partition's table.
 *
 * Rows bypass the trigger while a table is not attached, and attaching it makes
 * a new copy of the trigger.  So the identifier includes that copy's OID.
 */
void
eligibility_identify_partition(const Eligibility *eligibility, LeafIndex *leaf)
{
	Form_pg_trigger trigger =
		find_trigger(eligibility->registration, leaf->table);
	bool followed =
		eligibility->source.from_replay
			? trigger != NULL && !leaf->unlogged
			: check_trigger(eligibility->registration, trigger) == NULL;
	Oid parts[] = {leaf->index, leaf->file.spcOid, leaf->file.relNumber,
				   followed ? trigger->oid : InvalidOid};

	leaf->id =
		followed
			? hash_bytes_extended((unsigned char *) parts, sizeof(parts), 0) | 1
			: INVALID_PARTITION_ID;
}

/* The attach() call that repairs the trigger and keeps the filter's options */
static char *
repair_call(const Registration *registration)
{
	return index_text_attach_call(index_text_literal(registration->def),
								  registration->options,
								  default_is(registration));
}

/*
 * Returns a palloc'd message if a row could be written to a locked table or
 * partition without its key being added to the filter; otherwise NULL.
 */
const char *
eligibility_check_trigger(const Registration *registration, Oid table)
{
	const char *problem =
		check_trigger(registration, find_trigger(registration, table));

	if (problem == NULL)
		return NULL;
	return psprintf("trigger %s on %s %s; to repair it, run %s",
					quote_identifier(registration->trigger_name),
					qualified_relation_name(table), problem,
					repair_call(registration));
}

/* Returns a constant message if this server can keep no filters, or NULL. */
const char *
eligibility_check_server(void)
{
	if (!registry_exists())
		return "the library is not preloaded; add username_bloom to shared_preload_libraries and restart";
	if (RecoveryInProgress() && !setting_standby)
		return "the server is a standby; to keep filters here, set username_bloom.standby = on and restart";
	if (RecoveryInProgress() && !REPLAY_IS_TESTED)
		return "filters on a standby are not supported on this version of PostgreSQL";
	return NULL;
}

/*
 * Returns why the table that was just added to the tree makes the filter
 * unusable, or NULL.  "leaf" is its physical index, if it has one.
 *
 * On a standby the keys come from WAL replay, which sees every index entry, so
 * the trigger's state does not matter.
 */
static const char *
check_table(const Eligibility *eligibility, Oid table, const LeafIndex *leaf)
{
	if (eligibility->tree->incomplete_reason != NULL)
		return psprintf("%s; change that, or detach the filter",
						eligibility->tree->incomplete_reason);
	if (!eligibility->source.from_replay)
		return eligibility_check_trigger(eligibility->registration, table);
	if (!encoding_is_bytewise(&eligibility->def->layout))
		return "a standby cannot hash keys that are equal with different bytes; index lower(column) of type text instead";
	if (leaf != NULL && leaf->unlogged)
		return "a standby does not receive an unlogged table; use ALTER TABLE ... SET LOGGED";
	return NULL;
}

/* Returns the first reason that the filter is unusable, or NULL. */
static const char *
find_unusable_reason(const Eligibility *eligibility)
{
	const Registration *registration = eligibility->registration;

	if (eligibility->def == NULL)
		return psprintf(
			"index %s is gone and has no successor; create one on the same columns, or remove the filter with DROP TRIGGER %s ON %s",
			quote_identifier(registration->index_name),
			quote_identifier(registration->trigger_name),
			qualified_relation_name(registration->table));
	if (eligibility_check_server() != NULL)
		return eligibility_check_server();
	if (eligibility->def->unhashable != NULL)
		return psprintf("%s; change the index, or detach the filter",
						eligibility->def->unhashable);
	return check_table(eligibility, registration->table,
					   eligibility->tree->partitioned
						   ? NULL
						   : linitial(eligibility->tree->leaves));
}

/*
 * Checks whether a filter may be used, as far as its locked table tells; that
 * leaves out its partitions.  "registration" is NULL if the index has no
 * filter, and "def" if the filter's index is gone.  The result is palloc'd and
 * points to both.
 */
Eligibility *
eligibility_check_root(Registration *registration, IndexDef *def)
{
	Eligibility *eligibility = palloc0(sizeof(Eligibility));

	Assert(registration != NULL || def != NULL);

	eligibility->registration = registration;
	eligibility->def = def;
	eligibility->source.from_replay = RecoveryInProgress();
	if (def != NULL)
	{
		eligibility->tree = index_tree_load_root(def);
		eligibility->source.index = def->index;
		eligibility->source.encoding = def->encoding;
		eligibility->source.fingerprint = eligibility->tree->fingerprint;
	}
	eligibility->unusable_reason = registration != NULL
									   ? find_unusable_reason(eligibility)
									   : "the index has no filter";
	return eligibility;
}

/* Adds a locked table to the tree and checks it, if it is a partition. */
static void
check_partition(Eligibility *eligibility, Oid table)
{
	const IndexDef *def = eligibility->def;
	LeafIndex *leaf;

	/* Lookups use no filter for one that is being detached. */
	if (!list_member_oid(get_partition_ancestors(table), def->table) ||
		!get_rel_relispartition(table))
		return;
	leaf = index_tree_add_table(eligibility->tree, table,
								index_tree_find_index(table, def->index));
	if (eligibility->unusable_reason == NULL)
		eligibility->unusable_reason = check_table(eligibility, table, leaf);
	if (eligibility->unusable_reason == NULL && leaf != NULL)
		eligibility_identify_partition(eligibility, leaf);
}

/*
 * Goes on to check those of "tables" that are partitions of the filter's table,
 * which need not be locked any more.  Each is locked in "mode" while it is
 * checked.  Returns false if that would mean waiting and "wait" is false.
 */
bool
eligibility_check_partitions(Eligibility *eligibility, List *tables,
							 LOCKMODE mode, bool wait)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		Oid table = lfirst_oid(cell);

		CHECK_FOR_INTERRUPTS();
		if (wait)
			LockRelationOid(table, mode);
		else if (!ConditionalLockRelationOid(table, mode))
			return false;
		check_partition(eligibility, table);
		UnlockRelationOid(table, mode);
		PAUSE_POINT("partition-checked");
	}
	return true;
}

/* Unlike find_all_inheritors(), this allows for tables being dropped. */
static List *
list_partitions(Oid table)
{
	List *tables = NIL;
	ListCell *cell;

	if (get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE)
		return NIL;
	foreach (cell, catalog_children(table, NULL))
	{
		Oid child = ((Form_pg_inherits) catalog_form(lfirst(cell)))->inhrelid;

		tables =
			list_concat(lappend_oid(tables, child), list_partitions(child));
	}
	return tables;
}

/* Lists the partitions to check, at every level.  Needs and takes no lock. */
List *
eligibility_list_partitions(const Eligibility *eligibility)
{
	const IndexDef *def = eligibility->def;

	return def != NULL && def->valid ? list_partitions(def->table) : NIL;
}

/*
 * Returns why an index can have no filter, or NULL.  All of its partitions have
 * been checked.
 */
const char *
eligibility_refusal(const Eligibility *eligibility)
{
	const IndexDef *def = eligibility->def;

	if (get_rel_persistence(def->table) == RELPERSISTENCE_TEMP)
		return "its table is temporary";
	return def->unhashable != NULL ? def->unhashable
								   : eligibility->tree->incomplete_reason;
}

/*
 * Returns why an index of a locked table can have no filter, or NULL.  Sets
 * *tables to that table and its partitions.
 */
const char *
eligibility_check_index(IndexDef *def, List **tables)
{
	Eligibility *eligibility = eligibility_check_root(NULL, def);

	eligibility_check_partitions(eligibility,
								 eligibility_list_partitions(eligibility),
								 AccessShareLock, true);
	*tables = eligibility->tree->tables;
	return eligibility_refusal(eligibility);
}
