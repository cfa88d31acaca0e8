/*
 * eligibility.c
 *		Whether the catalog, as it stands, lets a filter be kept.
 *
 * Lookups, workers and the view all ask here, so that they cannot disagree.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xlog.h"
#include "commands/trigger.h"
#include "common/shortest_dec.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "write/when_clause.h"
#include "metadata/eligibility.h"
#include "base/settings.h"

static const char *
trigger_fault(const Registration *registration, Oid table)
{
	Relation relation = table_open(table, NoLock);
	TriggerDesc *triggers = CopyTriggerDesc(relation->trigdesc);
	bool is_root = table == registration->table;

	table_close(relation, NoLock);
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];

		if (is_root
				? trigger->tgoid != registration->trigger
				: !trigger->tgisclone ||
					  strcmp(trigger->tgname, registration->trigger_name) != 0)
			continue;
		if (is_root &&
			(registration->replaced || !clause_feeds_every_row(trigger)))
			return "has been replaced";
		if (trigger->tgenabled == TRIGGER_DISABLED)
			return "is disabled";
		if (trigger->tgenabled != TRIGGER_FIRES_ALWAYS)
			return "is no longer ENABLE ALWAYS";
		return NULL;
	}
	return "is missing";
}

/* The call that repairs the trigger and keeps the options */
static char *
repair_call(const Registration *registration)
{
	FilterOptions options = registration->options;

	return psprintf(
		"SELECT username_bloom.attach(%s%s%s)",
		quote_literal_cstr(shape_qualified_name(registration->shape->index)),
		options.rate != DEFAULT_RATE
			? psprintf(", %s", double_to_shortest_decimal(options.rate))
			: "",
		options.capacity != 0
			? psprintf(", capacity => " INT64_FORMAT, options.capacity)
			: "");
}

/* How a row could get past the trigger, or NULL */
const char *
inspect_trigger(const Registration *registration, const Coverage *coverage)
{
	ListCell *cell;

	foreach (cell, coverage->tables)
	{
		const char *fault = trigger_fault(registration, lfirst_oid(cell));

		if (fault != NULL)
			return psprintf("trigger %s on %s %s; to repair it, run %s",
							quote_identifier(registration->trigger_name),
							shape_qualified_name(lfirst_oid(cell)), fault,
							repair_call(registration));
	}
	return NULL;
}

/* Why this server keeps no filters at all, or NULL */
const char *
inspect_server(void)
{
	if (!registry_exists())
		return "the library is not preloaded; add username_bloom to shared_preload_libraries and restart";
	if (RecoveryInProgress() && !setting_standby)
		return "the server is a standby; to keep filters here, set username_bloom.standby = on and restart";
	if (RecoveryInProgress() && !REPLAY_IS_TESTED)
		return "filters on a standby are not supported on this version of PostgreSQL";
	return NULL;
}

/* Replay sees every index entry, so the trigger is of no concern here. */
static const char *
standby_obstacle(const Inspection *inspection)
{
	ListCell *cell;

	if (!encoding_is_bytewise(&inspection->shape->layout))
		return "a standby cannot hash keys that are equal with different bytes; index lower(column) of type text instead";
	foreach (cell, inspection->coverage->leaves)
	{
		if (((Leaf *) lfirst(cell))->unlogged)
			return "a standby does not receive an unlogged table; use ALTER TABLE ... SET LOGGED";
	}
	return NULL;
}

static const char *
find_obstacle(const Inspection *inspection)
{
	const Registration *registration = inspection->registration;

	if (inspection->shape == NULL)
		return psprintf(
			"index %s is gone and has no successor; create one on the same columns, or remove the filter with DROP TRIGGER %s ON %s",
			quote_identifier(registration->index_name),
			quote_identifier(registration->trigger_name),
			shape_qualified_name(registration->table));
	if (inspect_server() != NULL)
		return inspect_server();
	if (inspection->shape->unhashable != NULL)
		return psprintf("%s; change the index, or detach the filter",
						inspection->shape->unhashable);
	if (inspection->coverage->gap != NULL)
		return psprintf("%s; change that, or detach the filter",
						inspection->coverage->gap);
	if (inspection->source.from_replay)
		return standby_obstacle(inspection);
	return inspect_trigger(registration, inspection->coverage);
}

Inspection *
inspect(Registration *registration, IndexShape *shape, LOCKMODE mode, bool wait)
{
	Inspection *inspection = palloc0(sizeof(Inspection));

	inspection->registration = registration;
	inspection->shape = shape;
	inspection->source.from_replay = RecoveryInProgress();
	if (shape != NULL)
	{
		inspection->coverage = coverage_of(shape, mode, wait);
		if (inspection->coverage == NULL)
			return NULL;
		inspection->source.index = shape->index;
		inspection->source.fingerprint = inspection->coverage->fingerprint;
	}
	inspection->obstacle = registration != NULL ? find_obstacle(inspection)
												: "the index has no filter";
	return inspection;
}
