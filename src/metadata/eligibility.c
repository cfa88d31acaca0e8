/*
 * eligibility.c
 *		Checking that the catalog's current state allows a filter to be used.
 *
 * Lookups, workers and the filters view all use these checks, so that they
 * cannot disagree.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xlog.h"
#include "commands/trigger.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "base/settings.h"
#include "metadata/default_filter.h"
#include "metadata/eligibility.h"
#include "metadata/index_text.h"
#include "metadata/trigger_def.h"

/* A copy of the filter's trigger on a locked table or partition, or NULL */
static const Trigger *
find_trigger(const Registration *registration, Oid table)
{
	Relation relation = table_open(table, NoLock);
	TriggerDesc *triggers = CopyTriggerDesc(relation->trigdesc);

	table_close(relation, NoLock);
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (table == registration->table
				? trigger->tgoid == registration->trigger
				: trigger->tgisclone &&
					  strcmp(trigger->tgname, registration->trigger_name) == 0)
			return trigger;
	}
	return NULL;
}

/* What is wrong with the trigger, worded to follow its name, or NULL */
static const char *
check_trigger(const Registration *registration, const Trigger *trigger)
{
	if (trigger == NULL)
		return "is missing";
	if (!trigger->tgisclone &&
		(registration->replaced || !trigger_def_is_intact(trigger)))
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
	const Trigger *trigger =
		find_trigger(eligibility->registration, leaf->table);
	bool followed =
		eligibility->source.from_replay
			? trigger != NULL && !leaf->unlogged
			: check_trigger(eligibility->registration, trigger) == NULL;
	Oid parts[] = {leaf->index, leaf->file.spcOid, leaf->file.relNumber,
				   followed ? trigger->tgoid : InvalidOid};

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
 * Returns a palloc'd message if a row could be written to any table of the tree
 * without its key being added to the filter; otherwise NULL.  The caller has
 * locked all those tables.
 */
const char *
eligibility_check_trigger(const Registration *registration,
						  const IndexTree *tree)
{
	ListCell *cell;

	Assert(relation_is_locked(registration->table, AccessShareLock));

	foreach (cell, tree->tables)
	{
		const char *problem = check_trigger(
			registration, find_trigger(registration, lfirst_oid(cell)));

		if (problem != NULL)
			return psprintf("trigger %s on %s %s; to repair it, run %s",
							quote_identifier(registration->trigger_name),
							qualified_relation_name(lfirst_oid(cell)), problem,
							repair_call(registration));
	}
	return NULL;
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
 * Returns why a standby cannot keep this filter, or NULL.  There the keys come
 * from WAL replay, which sees every index entry, so the trigger's state does
 * not matter.
 */
static const char *
check_standby(const Eligibility *eligibility)
{
	ListCell *cell;

	if (!encoding_is_bytewise(&eligibility->def->layout))
		return "a standby cannot hash keys that are equal with different bytes; index lower(column) of type text instead";
	foreach (cell, eligibility->tree->leaves)
	{
		if (((LeafIndex *) lfirst(cell))->unlogged)
			return "a standby does not receive an unlogged table; use ALTER TABLE ... SET LOGGED";
	}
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
	if (eligibility->tree->incomplete_reason != NULL)
		return psprintf("%s; change that, or detach the filter",
						eligibility->tree->incomplete_reason);
	if (eligibility->source.from_replay)
		return check_standby(eligibility);
	return eligibility_check_trigger(registration, eligibility->tree);
}

static Eligibility *
check_tree(Registration *registration, IndexDef *def, IndexTree *tree)
{
	Eligibility *eligibility = palloc0(sizeof(Eligibility));
	ListCell *cell;

	Assert(registration != NULL || def != NULL);

	eligibility->registration = registration;
	eligibility->def = def;
	eligibility->tree = tree;
	eligibility->source.from_replay = RecoveryInProgress();
	if (def != NULL)
	{
		eligibility->source.index = def->index;
		eligibility->source.encoding = def->encoding;
		eligibility->source.fingerprint = tree->fingerprint;
	}
	eligibility->unusable_reason = registration != NULL
									   ? find_unusable_reason(eligibility)
									   : "the index has no filter";

	if (eligibility->unusable_reason == NULL && tree->partitioned)
	{
		foreach (cell, tree->leaves)
			eligibility_identify_partition(eligibility, lfirst(cell));
	}
	return eligibility;
}

/*
 * Checks whether a filter may be used.  "registration" is NULL if the index has
 * no filter, and "def" if the filter's index is gone.  The result is palloc'd
 * and points to both.
 *
 * The caller has locked the table, and this locks its partitions in "mode".
 * Returns NULL if that would mean waiting and "wait" is false.
 */
Eligibility *
eligibility_check(Registration *registration, IndexDef *def, LOCKMODE mode,
				  bool wait)
{
	IndexTree *tree = NULL;

	if (def != NULL && (tree = index_tree_load(def, mode, wait)) == NULL)
		return NULL;
	return check_tree(registration, def, tree);
}

/*
 * Like eligibility_check(), but neither locks nor checks any partition.  The
 * caller must check each one that it uses the filter for.
 */
Eligibility *
eligibility_check_root(Registration *registration, IndexDef *def)
{
	return check_tree(registration, def, index_tree_load_root(def));
}
