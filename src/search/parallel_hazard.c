/*
 * parallel_hazard.c
 *		What a parallel worker cannot read or run as its leader would.
 *
 * The lookups are labelled PARALLEL SAFE, which is true for an ordinary table.
 * But a policy may call any function, and a foreign or temporary table is read
 * through the leader's own session.  planner/parallel_safety.c keeps such
 * lookups out of parallel plans.  One that it cannot see, inside a function,
 * raises an error in a worker rather than give another answer than the leader.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/parallel.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "base/backend_cache.h"
#include "base/catalog.h"
#include "metadata/citus.h"
#include "search/parallel_hazard.h"

/* True for a temporary, foreign or Citus table.  It may have been dropped. */
static bool
belongs_to_leader(Oid table)
{
	FormData_pg_class class = relation_row(table);

	return class.relpersistence == RELPERSISTENCE_TEMP ||
		   class.relkind == RELKIND_FOREIGN_TABLE || citus_manages_table(table);
}

/* A CacheLoader: whether only the leader can read the table or some child. */
static void *
load_needs_leader(Oid table, Oid unused, List **relations)
{
	bool *needs_leader = palloc0(sizeof(bool));
	ListCell *cell;

	/* Only a parent's invalidation tells of a new child. */
	foreach (cell, find_all_inheritors(table, NoLock, NULL))
	{
		char kind = get_rel_relkind(lfirst_oid(cell));

		*needs_leader |= belongs_to_leader(lfirst_oid(cell));
		if (lfirst_oid(cell) == table || kind == RELKIND_PARTITIONED_TABLE ||
			get_rel_relkind(table) != RELKIND_PARTITIONED_TABLE)
			*relations = lappend_oid(*relations, lfirst_oid(cell));
	}
	return needs_leader;
}

/* True if only the leader can read the locked table, or one of its children. */
bool
needs_leader(Oid table)
{
	return *(bool *) cache_fetch(load_needs_leader, table, InvalidOid);
}

static bool
is_unsafe_function(Oid function, void *context)
{
	return func_parallel(function) != PROPARALLEL_SAFE;
}

/* Walker that is true if a worker may not run a function or read a table. */
bool
has_parallel_hazard(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
		return ((RangeTblEntry *) node)->rtekind == RTE_RELATION &&
			   needs_leader(((RangeTblEntry *) node)->relid);
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_parallel_hazard, context,
								 QTW_EXAMINE_RTES_BEFORE);
	return check_functions_in_node(node, is_unsafe_function, context) ||
		   expression_tree_walker(node, has_parallel_hazard, context);
}

/*
 * In a parallel worker, raises an error unless it can run a lookup's rewritten
 * queries.  Their own conditions are the index's, which are immutable.
 */
void
parallel_require_safe(Oid table, List *queries)
{
	Assert(IsParallelWorker());

	if (range_table_walker(linitial_node(Query, queries)->rtable,
						   has_parallel_hazard, NULL, QTW_EXAMINE_RTES_BEFORE))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
			errmsg("cannot look up keys in table \"%s\" in a parallel worker",
				   get_rel_name(table)),
			errdetail(
				"The table's row-level security policy is not parallel safe, or its rows are not stored in ordinary tables."),
			errhint(
				"Label the function that calls the lookup PARALLEL RESTRICTED."));
}
