/*
 * parallel_safety.c
 *		Whether a parallel worker can answer a lookup as its leader would.
 *
 * The lookups are labelled PARALLEL SAFE, which is true for an ordinary table.
 * But a policy, an index or a cast may call any function, and a foreign or
 *temporary table is read through the leader's own session.  The planner hook
 *keeps such lookups out of parallel plans.  One that it cannot see, inside a
 *function, raises an error in a worker rather than give another answer than the
 *leader.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/parallel.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/backend_cache.h"
#include "key/arg_cast.h"
#include "key/index_def.h"
#include "metadata/citus.h"
#include "search/parallel_safety.h"

/* True if row-level security is enabled on the table, for whatever role. */
bool
table_has_row_security(Oid table)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	bool enabled;

	if (!HeapTupleIsValid(row))
		return false;
	enabled = ((Form_pg_class) GETSTRUCT(row))->relrowsecurity;
	ReleaseSysCache(row);
	return enabled;
}

/* True for a temporary, foreign or Citus table.  It may have been dropped. */
static bool
belongs_to_leader(Oid table)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	Form_pg_class class;
	bool belongs;

	if (!HeapTupleIsValid(row))
		return false;
	class = (Form_pg_class) GETSTRUCT(row);
	belongs = class->relpersistence == RELPERSISTENCE_TEMP ||
			  class->relkind == RELKIND_FOREIGN_TABLE;
	ReleaseSysCache(row);
	return belongs || citus_manages_table(table);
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

static bool
needs_leader(Oid table)
{
	return *(bool *) cache_fetch(load_needs_leader, table, InvalidOid);
}

static bool
is_unsafe_function(Oid function, void *context)
{
	return func_parallel(function) != PROPARALLEL_SAFE;
}

/* Looks at the functions and tables of a policy or an index's expression. */
static bool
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

/* True if a lookup in the index may call a function that is not parallel safe
 */
static bool
index_has_hazard(const IndexDef *def, Oid argument_type)
{
	bool unsafe = has_parallel_hazard((Node *) def->predicate, NULL);

	for (int i = 0; i < def->layout.column_count; i++)
	{
		Oid hash_function = def->layout.columns[i].hash_function;

		unsafe |=
			has_parallel_hazard((Node *) def->key_columns[i].expression,
								NULL) ||
			is_unsafe_function(def->key_columns[i].equality_function, NULL) ||
			(OidIsValid(hash_function) &&
			 is_unsafe_function(hash_function, NULL));
	}
	for (int i = 0; i < def->key_input_count; i++)
		unsafe |= has_parallel_hazard(
			arg_cast_expression(argument_type, def->columns[i].base_type),
			NULL);
	return unsafe;
}

/*
 * A CacheLoader: whether that is true of any index that lookups can use.  Even
 * an immutable function can have an EXCEPTION block, which fails in parallel
 * mode before PostgreSQL 17.
 */
static void *
load_has_unsafe_index(Oid table, Oid argument_type, List **relations)
{
	bool *unsafe = palloc0(sizeof(bool));
	ListCell *cell;

	*relations = list_make1_oid(table);
	foreach (cell, index_def_load_valid(table))
		*unsafe |= index_has_hazard(lfirst(cell), argument_type);
	return unsafe;
}

/* The type that an argument's value, or each of its elements, is cast from */
static Oid
value_type(Node *argument)
{
	Oid type = getBaseType(exprType(argument));

	if (type_is_array(type))
		type = getBaseType(get_element_type(type));
	return type == UNKNOWNOID ? TEXTOID : type;
}

/*
 * True if any role's lookups in the locked table, with these arguments, may be
 * in a parallel plan.
 */
bool
parallel_is_safe_for(Oid table, List *arguments)
{
	bool safe = !table_has_row_security(table) && !needs_leader(table);
	ListCell *cell;

	foreach (cell, arguments)
		safe = safe && !*(bool *) cache_fetch(load_has_unsafe_index, table,
											  value_type(lfirst(cell)));
	return safe;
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
			errmsg("cannot look up names in table \"%s\" in a parallel worker",
				   get_rel_name(table)),
			errdetail(
				"The table's row-level security policy is not parallel safe, or its rows are not stored in ordinary tables."),
			errhint(
				"Label the function that calls the lookup PARALLEL RESTRICTED."));
}
