/*
 * planned_query.c
 *		Asking for a key with a planned query.
 *
 * This is for what a direct index probe cannot handle: foreign tables,
 * inheritance, row-level security, and an index that is too new for the
 * snapshot.
 *
 * The query's condition is never SQL text.  A parser hook supplies a finished
 * expression tree in place of "$1", so no search_path can change what it means.
 */
#include "postgres.h"

#include "utils/guc.h"
#include "access/parallel.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_node.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"

#include "base/catalog.h"
#include "base/compat.h"
#include "search/parallel_hazard.h"
#include "search/planned_query.h"

/* The text of the query that ran last, as its plan source holds it */
static const char *last_source;

/* A plan for one pattern of NULLs in the key, as "IS NULL" replaces "= $n" */
typedef struct Variant
{
	const IndexDef *def;
	bool isnull[INDEX_MAX_KEYS];

	/* The plan cache does not notice that this changes which policies apply. */
	bool in_referential_action;

	SPIPlanPtr plan;
	MemoryContextCallback cleanup;
} Variant;

struct PlannedQuery
{
	const IndexDef *def;
	MemoryContext context;
	List *variants;
};

/*
 * Allocates the query's state in the current memory context.  Plans are made at
 * first use, and freed with that context.  "def" must last as long.
 */
PlannedQuery *
planned_query_create(const IndexDef *def)
{
	PlannedQuery *query = palloc(sizeof(PlannedQuery));

	*query = (PlannedQuery){def, CurrentMemoryContext, NIL};
	return query;
}

static Oid
operand_type(const KeyColumn *key_column)
{
	return IsPolymorphicType(key_column->operand_type)
			   ? getBaseType(exprType((Node *) key_column->expression))
			   : key_column->operand_type;
}

/* Builds "expression = $n", or "expression IS NULL", for one key column. */
static Expr *
key_column_condition(const IndexDef *def, int number, bool isnull)
{
	const KeyColumn *key_column = &def->key_columns[number];
	Expr *stored = index_def_with_vars(def, key_column->expression);
	Param *sought;

	if (isnull)
	{
		NullTest *test = makeNode(NullTest);

		test->arg = stored;
		test->nulltesttype = IS_NULL;
		test->location = -1;
		return (Expr *) test;
	}

	if (exprType((Node *) stored) != operand_type(key_column))
		stored = (Expr *) makeRelabelType(stored, operand_type(key_column), -1,
										  InvalidOid, COERCE_IMPLICIT_CAST);
	if (OidIsValid(key_column->collation))
	{
		CollateExpr *collated = makeNode(CollateExpr);

		collated->arg = stored;
		collated->collOid = key_column->collation;
		collated->location = -1;
		stored = (Expr *) collated;
	}

	sought = makeNode(Param);
	sought->paramkind = PARAM_EXTERN;
	sought->paramid = number + 1;
	sought->paramtype = operand_type(key_column);
	sought->paramtypmod = -1;
	sought->paramcollid = key_column->collation;
	sought->location = -1;
	return make_opclause(key_column->equality, BOOLOID, false, stored,
						 (Expr *) sought, InvalidOid, key_column->collation);
}

/* Parser hook that replaces "$1" with the whole WHERE condition. */
static Node *
supply_condition(ParseState *parser, ParamRef *reference)
{
	const Variant *variant = parser->p_ref_hook_state;
	const IndexDef *def = variant->def;
	List *conditions = NIL;

	/* Renaming a schema takes no lock on its tables. */
	if (linitial_node(RangeTblEntry, parser->p_rtable)->relid != def->table)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("the table of index \"%s\" was renamed concurrently",
					   def->name));

	for (int i = 0; i < def->layout.column_count; i++)
		conditions = lappend(conditions,
							 key_column_condition(def, i, variant->isnull[i]));
	if (def->predicate != NULL)
		conditions =
			lappend(conditions, index_def_with_vars(def, def->predicate));
	return (Node *) make_ands_explicit(conditions);
}

static void
set_up_parser(ParseState *parser, void *variant)
{
	parser->p_paramref_hook = supply_condition;
	parser->p_ref_hook_state = variant;
}

static void
free_plan(void *plan)
{
	last_source = NULL;
	SPI_freeplan(plan);
}

static const CachedPlanSource *
source_of(SPIPlanPtr plan)
{
	return linitial(SPI_plan_get_plan_sources(plan));
}

/* Finds or prepares the plan for this key's pattern of NULLs. */
static SPIPlanPtr
plan_for(PlannedQuery *query, const Key *key)
{
	const IndexDef *def = query->def;
	size_t flags_size = def->layout.column_count * sizeof(bool);
	MemoryContext caller;
	Variant *variant;
	ListCell *cell;
	int options = 0;

	foreach (cell, query->variants)
	{
		variant = lfirst(cell);
		if (memcmp(variant->isnull, key->isnull, flags_size) == 0 &&
			variant->in_referential_action == InNoForceRLSOperation())
			return variant->plan;
	}

	/* A generic plan would lock every partition. */
	if (get_rel_relkind(def->table) == RELKIND_PARTITIONED_TABLE)
		options = CURSOR_OPT_CUSTOM_PLAN;

	variant = MemoryContextAllocZero(query->context, sizeof(Variant));
	variant->def = def;
	variant->in_referential_action = InNoForceRLSOperation();
	memcpy(variant->isnull, key->isnull, flags_size);
	variant->plan =
		SPI_prepare_params(psprintf("SELECT FROM %s WHERE $1 LIMIT 1",
									qualified_relation_name(def->table)),
						   set_up_parser, variant, options);
	if (variant->plan == NULL || SPI_keepplan(variant->plan) != 0)
		elog(ERROR, "could not prepare a lookup in index \"%s\"", def->name);

	variant->cleanup = (MemoryContextCallback){free_plan, variant->plan, NULL};
	MemoryContextRegisterResetCallback(query->context, &variant->cleanup);
	if (IsParallelWorker())
		parallel_require_safe(def->table, source_of(variant->plan)->query_list);
	caller = MemoryContextSwitchTo(query->context);
	query->variants = lappend(query->variants, variant);
	MemoryContextSwitchTo(caller);
	return variant->plan;
}

/* See agrees_on_equality() in filter/partition_prune.c. */
static bool
may_be_pruned_wrongly(const IndexDef *def)
{
	for (int i = 0; i < def->layout.column_count; i++)
	{
		if (def->key_columns[i].operand_type == BPCHAROID &&
			!get_collation_isdeterministic(def->key_columns[i].collation))
			return true;
	}
	return false;
}

/*
 * True if the active snapshot sees a row with this key, subject to row-level
 * security.  The caller has locked the table.
 */
bool
planned_query_finds(PlannedQuery *query, const Key *key)
{
	const IndexDef *def = query->def;
	ParamListInfo values;
	SPIPlanPtr plan;
	bool found;
	int settings = 0;

	Assert(ActiveSnapshotSet());
	Assert(relation_is_locked(def->table, AccessShareLock));

	if (may_be_pruned_wrongly(def))
	{
		settings = NewGUCNestLevel();
		set_config_option("enable_partition_pruning", "off", PGC_USERSET,
						  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	}
	SPI_connect();
	values = makeParamList(def->layout.column_count);
	for (int i = 0; i < def->layout.column_count; i++)
		values->params[i] =
			(ParamExternData){key->values[i], key->isnull[i], PARAM_FLAG_CONST,
							  operand_type(&def->key_columns[i])};

	plan = plan_for(query, key);
	last_source = source_of(plan)->query_string;

	/* Being read-only, it runs under the active snapshot. */
	if (SPI_execute_plan_with_paramlist(plan, values, true, 1) != SPI_OK_SELECT)
		elog(ERROR, "could not run a lookup in index \"%s\"", def->name);
	found = SPI_processed > 0;
	SPI_finish();
	if (settings > 0)
		AtEOXact_GUC(true, settings);
	return found;
}

/*
 * True if the planner was given this very string by planned_query_finds().  A
 * user's statement with the same text is at another address.
 */
bool
planned_query_is_source(const char *source)
{
	return source != NULL && source == last_source;
}
