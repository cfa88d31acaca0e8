/*
 * parallel_safety.c
 *		Whether a lookup may be in a parallel plan.
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "base/backend_cache.h"
#include "base/catalog.h"
#include "key/arg_cast.h"
#include "planner/parallel_safety.h"
#include "search/parallel_hazard.h"

/*
 * True if a lookup in the index may call a function that is not parallel safe
 */
static bool
index_has_hazard(const IndexDef *def, Oid argument_type)
{
	bool unsafe = has_parallel_hazard((Node *) def->predicate, NULL);

	for (int i = 0; i < def->layout.column_count; i++)
	{
		Oid hash_function = def->layout.columns[i].hash_function;

		unsafe |= has_parallel_hazard((Node *) def->key_columns[i].expression,
									  NULL) ||
				  func_parallel(def->key_columns[i].equality_function) !=
					  PROPARALLEL_SAFE ||
				  (OidIsValid(hash_function) &&
				   func_parallel(hash_function) != PROPARALLEL_SAFE);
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
	bool safe = !relation_row(table).relrowsecurity && !needs_leader(table);
	ListCell *cell;

	foreach (cell, arguments)
		safe = safe && !*(bool *) cache_fetch(load_has_unsafe_index, table,
											  value_type(lfirst(cell)));
	return safe;
}
