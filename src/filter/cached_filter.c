/*
 * cached_filter.c
 *		What a backend remembers of an index and its filter.
 *
 * Nothing here takes a lock on a relation, checks a privilege or runs an
 * index's function.  The caller holds the locks that keep the index from
 * changing, and discards the CachedFilter when one of its relations is
 * invalidated.
 */
#include "postgres.h"

#include "commands/trigger.h"

#include "base/backend_cache.h"
#include "base/catalog.h"
#include "filter/cached_filter.h"
#include "key/expr_calls.h"
#include "metadata/index_match.h"
#include "metadata/unique_def.h"

/*
 * Sets up *cached in the current memory context, which also holds "def" and
 * "registration".  That is NULL if the index has no filter.
 */
void
cached_filter_init(CachedFilter *cached, Registration *registration,
				   IndexDef *def)
{
	Eligibility *eligibility = eligibility_check_root(registration, def);

	*cached = (CachedFilter){
		.eligibility = eligibility,
		.def = def,
		.leaf = eligibility->tree->partitioned
					? NULL
					: linitial(eligibility->tree->leaves),
		.has_row_security = relation_row(def->table).relrowsecurity,
		.attached = registration != NULL && registry_exists(),
	};
	filter_init(&cached->filter,
				cached->attached ? filter_id_of(registration) : (FilterId){0});
}

/*
 * True if this was set up on a standby that has been promoted since.  Promotion
 * sends no invalidation message, so the caller must discard it.
 */
bool
cached_filter_predates_promotion(const CachedFilter *cached)
{
	return cached->eligibility->source.from_replay && !RecoveryInProgress();
}

/* The CacheLoader for a list of CachedFilter */
static void *
load_filters(Oid table, Oid unused, List **relations)
{
	List *filters = NIL;
	ListCell *cell;

	*relations = list_make1_oid(table);
	foreach (cell, index_match_table(table))
	{
		Registration *registration = lfirst(cell);
		CachedFilter *cached;

		if (registration->def == NULL)
			continue;
		cached = palloc(sizeof(CachedFilter));
		cached_filter_init(cached, registration, registration->def);
		*relations = list_concat_unique_oid(
			*relations, cached->eligibility->tree->relations);
		filters = lappend(filters, cached);
	}
	return filters;
}

/*
 * Returns a CachedFilter for each filter that is attached to a locked table, in
 * whatever state it is.  Their definitions are not compiled.  The caller holds
 * the cache.
 */
List *
cached_filters_of(Oid table)
{
	List *filters = cache_fetch(load_filters, table, InvalidOid);

	Assert(cache_held_at_level > 0);

	if (filters != NIL && cached_filter_predates_promotion(linitial(filters)))
	{
		cache_discard_all();
		filters = cache_fetch(load_filters, table, InvalidOid);
	}
	return filters;
}

/* The one of cached_filters_of() that is for this index, or NULL */
CachedFilter *
cached_filter_of_index(Oid table, Oid index)
{
	ListCell *cell;

	foreach (cell, cached_filters_of(table))
	{
		if (((CachedFilter *) lfirst(cell))->def->index == index)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * True if the table or partition has a WHEN clause that may run a query between
 * a row's index insertion and the filter's own clause.  Those of AFTER ROW
 * triggers run in order of name.  The answer holds until the table, or a
 * function, is invalidated.
 */
bool
earlier_triggers_may_run_query(const Registration *registration, Oid table)
{
	ListCell *cell;

	foreach (cell, trigger_def_rows(table))
	{
		Form_pg_trigger row = catalog_form(lfirst(cell));
		const Trigger *trigger = trigger_def_from_row(lfirst(cell));

		if (strcmp(NameStr(row->tgname), registration->trigger_name) < 0 &&
			trigger->tgqual != NULL && row->tgenabled != TRIGGER_DISABLED &&
			TRIGGER_FOR_ROW(row->tgtype) && TRIGGER_FOR_AFTER(row->tgtype) &&
			(TRIGGER_FOR_INSERT(row->tgtype) ||
			 TRIGGER_FOR_UPDATE(row->tgtype)) &&
			!trigger_def_is_intact(trigger) &&
			!OidIsValid(unique_def_index(trigger)) &&
			expr_may_run_query(stringToNode(trigger->tgqual)))
			return true;
	}
	return false;
}

/* The same for the filter's own table, with the answer remembered */
bool
cached_filter_has_earlier_query(CachedFilter *cached)
{
	if (!cached->triggers_checked)
		cached->has_earlier_query = earlier_triggers_may_run_query(
			cached->eligibility->registration, cached->def->table);
	cached->triggers_checked = true;
	return cached->has_earlier_query;
}
