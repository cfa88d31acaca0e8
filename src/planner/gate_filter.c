/*
 * gate_filter.c
 *		A table's filters, as the gate uses them.
 *
 * Unlike lookup/target.c, this takes no lock, checks no privilege and runs none
 * of an index's functions, since a query must do none of that for our sake.
 */
#include "postgres.h"

#include "base/backend_cache.h"
#include "metadata/index_match.h"
#include "planner/gate_filter.h"
#include "search/parallel_safety.h"

/* The CacheLoader for a list of GateFilter */
static void *
load_filters(Oid table, Oid unused, List **relations)
{
	List *filters = NIL;
	ListCell *cell;

	*relations = list_make1_oid(table);
	foreach (cell, index_match_table(table))
	{
		Registration *registration = lfirst(cell);
		GateFilter *filter;

		if (registration->def == NULL)
			continue;
		filter = palloc(sizeof(GateFilter));
		filter->def = registration->def;
		filter->has_row_security = table_has_row_security(table);
		filter->hashing_may_run_query =
			index_def_hashing_may_run_query(filter->def);
		cached_filter_init(
			&filter->cached,
			eligibility_check_root(registration, registration->def));

		*relations = list_concat_unique_oid(
			*relations, filter->cached.eligibility->tree->relations);
		filters = lappend(filters, filter);
	}
	return filters;
}

/*
 * Returns a GateFilter for each filter that is attached to a locked table, in
 * whatever state it is.  The caller holds the cache.
 */
List *
gate_filter_list(Oid table)
{
	List *filters = cache_fetch(load_filters, table, InvalidOid);

	Assert(cache_held_at_level > 0);

	if (filters != NIL && cached_filter_predates_promotion(
							  &((GateFilter *) linitial(filters))->cached))
	{
		cache_discard_all();
		filters = cache_fetch(load_filters, table, InvalidOid);
	}
	return filters;
}

/* Like gate_filter_list(), for one index.  NULL if it has no filter. */
GateFilter *
gate_filter_find(Oid table, Oid index)
{
	ListCell *cell;

	foreach (cell, gate_filter_list(table))
	{
		GateFilter *filter = lfirst(cell);

		if (filter->def->index == index)
			return filter;
	}
	return NULL;
}
