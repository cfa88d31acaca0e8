/*
 * gate_match.c
 *		How the index that a query scans relates to a filter's index.
 *
 * The two may be the same.  Or the scanned one is on a partition of the
 * filter's table, or is another index with the same key, such as one with
 * text_pattern_ops.  All that we compare is fixed for as long as an index keeps
 * its OID, so a plan may rely on the result.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "catalog/pg_opfamily.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "base/backend_cache.h"

#include "key/expr_calls.h"
#include "scan/gate_match.h"

/*
 * One of the definition's expressions, which may be NULL, with Vars of "table".
 * That is the index's table or one of its partitions.
 */
static Expr *
in_terms_of(Oid table, const IndexDef *def, Expr *expression)
{
	expression = index_def_with_vars(def, expression);
	if (expression != NULL && table != def->table)
	{
		Relation partition = table_open(table, NoLock);
		Relation root = table_open(def->table, NoLock);

		expression = linitial(map_partition_varattnos(list_make1(expression), 1,
													  partition, root));
		table_close(root, NoLock);
		table_close(partition, NoLock);
	}
	return (Expr *) without_relabeling((Node *) expression);
}

/*
 * True if an operator, under a collation, calls the same values equal as the
 * key column does.  Integers may be of any widths.
 */
bool
gate_match_is_equality(const KeyColumn *column, Oid opno, Oid collation)
{
	if (opno != column->equality)
		return column->family == INTEGER_BTREE_FAM_OID &&
			   get_op_opfamily_strategy(opno, column->family) ==
				   BTEqualStrategyNumber;
	if (collation == column->collation)
		return true;

	/* Under any deterministic collation, these compare bytes. */
	return (column->equality_function == F_TEXTEQ ||
			column->equality_function == F_BPCHAREQ) &&
		   OidIsValid(collation) && get_collation_isdeterministic(collation) &&
		   get_collation_isdeterministic(column->collation);
}

/* The scanned index's columns that can stand for one of the filter's */
static Bitmapset *
find_columns(const IndexDef *scanned, const IndexDef *filter, int number)
{
	const KeyColumn *sought = &filter->key_columns[number];
	Expr *expression = in_terms_of(scanned->table, filter, sought->expression);
	Bitmapset *columns = NULL;

	for (int i = 0; i < scanned->layout.column_count; i++)
	{
		const KeyColumn *column = &scanned->key_columns[i];

		if (column->equality == sought->equality &&
			gate_match_is_equality(sought, column->equality,
								   column->collation) &&
			equal(in_terms_of(scanned->table, scanned, column->expression),
				  expression))
			columns = bms_add_member(columns, i + 1);
	}
	return columns;
}

static void
compare_indexes(GateMatch *match, const IndexDef *scanned,
				const IndexDef *filter)
{
	Expr *predicate = in_terms_of(scanned->table, filter, filter->predicate);
	bool same_predicate;

	for (int i = 0; i < filter->layout.column_count; i++)
	{
		match->scanned_columns[i] = find_columns(scanned, filter, i);
		if (match->scanned_columns[i] == NULL)
			match->mismatch =
				"The scanned index lacks one of the filter's key columns, or compares it in another way.";
	}

	match->scanned_predicate =
		in_terms_of(scanned->table, scanned, scanned->predicate);
	same_predicate = equal(predicate, match->scanned_predicate);
	match->filter_predicate = same_predicate ? NULL : predicate;
	match->covers_more = !same_predicate || scanned->layout.column_count !=
												filter->layout.column_count;
}

/* The CacheLoader that builds a GateMatch */
static void *
load_match(Oid scanned_index, Oid filter_index, List **relations)
{
	IndexDef *scanned = index_def_load(scanned_index);
	IndexDef *filter = index_def_load(filter_index);
	GateMatch *match;

	*relations = list_make2_oid(scanned_index, filter_index);
	if (scanned == NULL || filter == NULL)
		return NULL;
	*relations = list_concat_unique_oid(
		*relations, list_make2_oid(scanned->table, filter->table));
	if (scanned->table != filter->table &&
		!list_member_oid(get_partition_ancestors(scanned->table),
						 filter->table))
		return NULL;

	match = palloc0(sizeof(GateMatch));
	match->table = scanned->table;
	if (scanned->unsupported != NULL)
		match->mismatch = psprintf("The scanned index is not supported: %s.",
								   scanned->unsupported);
	else
		compare_indexes(match, scanned, filter);
	return match;
}

/*
 * Compares two indexes.  Returns NULL unless the scanned one is on the filter's
 * table, or on one of its partitions.  The caller has locked both tables, and
 * holds the cache.
 */
const GateMatch *
gate_match(Oid scanned_index, Oid filter_index)
{
	Assert(cache_held_at_level > 0);
	return cache_fetch(load_match, scanned_index, filter_index);
}
