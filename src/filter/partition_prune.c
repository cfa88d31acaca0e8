/*
 * partition_prune.c
 *		Which of a table's partitions can hold an index key.
 *
 * PostgreSQL's own pruning does the work.  We give it the one step that the
 * planner would make of a query with an equality for each key column.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "partitioning/partbounds.h"
#include "partitioning/partprune.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"

#include "filter/partition_prune.h"
#include "key/expr_calls.h"

#define NO_COLUMN (-1)

/* It has copies of all it needs, so that the table does not have to be open. */
struct Pruner
{
	PartitionPruneContext context;
	int matched; /* the leading partition key columns that the index has */
	int key_columns[PARTITION_MAX_KEYS]; /* where the index has each */
};

/* True if values that the index calls equal go to the same partition. */
static bool
agrees_on_equality(const KeyColumn *key_column, PartitionKey key, int number)
{
	Oid collation = key->partcollation[number];

	if (key_column->operand_type != key->partopcintype[number] ||
		!op_in_opfamily(key_column->equality, key->partopfamily[number]))
		return false;

	/*
	 * Under a nondeterministic collation, some versions hash char(n) with its
	 * padding, so equal values can be in different partitions.
	 */
	if (key->strategy == PARTITION_STRATEGY_HASH &&
		key_column->operand_type == BPCHAROID &&
		!get_collation_isdeterministic(collation))
		return false;

	/* Under a deterministic collation, equal strings are identical. */
	return key_column->collation == collation ||
		   (key_column->equality_function == F_TEXTEQ &&
			get_collation_isdeterministic(key_column->collation));
}

/* The index's key column that is this partition key column, or NO_COLUMN */
static int
find_key_column(const IndexDef *def, PartitionKey key, int number,
				Node *expression)
{
	for (int i = 0; i < def->layout.column_count; i++)
	{
		const KeyColumn *key_column = &def->key_columns[i];
		Node *indexed = without_relabeling(eval_const_expressions(
			NULL, (Node *) index_def_with_vars(def, key_column->expression)));
		bool same = expression != NULL
						? equal(indexed, without_relabeling(expression))
						: IsA(indexed, Var) && ((Var *) indexed)->varattno ==
												   key->partattrs[number];

		if (same && agrees_on_equality(key_column, key, number))
			return i;
	}
	return NO_COLUMN;
}

/*
 * Prepares to prune a partitioned table by the keys of its index "def", in the
 * current memory context.  Returns NULL if they say nothing of the partition.
 */
Pruner *
pruner_create(Relation table, PartitionDesc partitions, const IndexDef *def)
{
	PartitionKey key = RelationGetPartitionKey(table);
	Pruner *pruner = palloc0(sizeof(Pruner));
	PartitionPruneContext *context = &pruner->context;
	int expressions = 0;

	for (int i = 0; i < key->partnatts; i++)
	{
		pruner->key_columns[i] = find_key_column(
			def, key, i,
			key->partattrs[i] == 0 ? list_nth(key->partexprs, expressions++)
								   : NULL);
		if (pruner->key_columns[i] == NO_COLUMN)
			break;
		pruner->matched++;
	}
	if (partitions->nparts == 0 || pruner->matched == 0 ||
		(pruner->matched < key->partnatts &&
		 key->strategy != PARTITION_STRATEGY_RANGE))
		return NULL;

	*context = (PartitionPruneContext){
		.strategy = key->strategy,
		.partnatts = key->partnatts,
		.nparts = partitions->nparts,
		.boundinfo = partition_bounds_copy(partitions->boundinfo, key),
		.partcollation = palloc(key->partnatts * sizeof(Oid)),
		.partsupfunc = palloc(key->partnatts * sizeof(FmgrInfo)),
		.stepcmpfuncs = palloc0(key->partnatts * sizeof(FmgrInfo)),
		.ppccontext = CurrentMemoryContext,
	};
	for (int i = 0; i < key->partnatts; i++)
	{
		context->partcollation[i] = key->partcollation[i];
		fmgr_info_copy(&context->partsupfunc[i], &key->partsupfunc[i],
					   CurrentMemoryContext);
	}
	return pruner;
}

/*
 * Returns the positions, in the PartitionDesc, of the partitions that can hold
 * the key.  A NULL in the key stands for IS NULL.  Allocates in the current
 * memory context.
 */
Bitmapset *
pruner_match(Pruner *pruner, const Key *key)
{
	PartitionPruneContext *context = &pruner->context;
	PartitionPruneStepOp step = {.step.type = T_PartitionPruneStepOp};
	Const values[PARTITION_MAX_KEYS];

	for (int i = 0; i < pruner->matched; i++)
	{
		int column = pruner->key_columns[i];

		if (key->isnull[column])
		{
			step.nullkeys = bms_add_member(step.nullkeys, i);
			continue;
		}
		values[i] =
			(Const){.xpr.type = T_Const, .constvalue = key->values[column]};
		step.exprs = lappend(step.exprs, &values[i]);
		step.cmpfns = lappend_oid(step.cmpfns, context->partsupfunc[i].fn_oid);
	}
	step.opstrategy = context->strategy == PARTITION_STRATEGY_HASH
						  ? HTEqualStrategyNumber
						  : BTEqualStrategyNumber;
	return get_matching_partitions(context, list_make1(&step));
}
