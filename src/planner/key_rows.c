/*
 * key_rows.c
 *		Estimating the rows that key conditions find in a partitioned table.
 *
 * Autovacuum does not analyze a partitioned table, so we go by the statistics
 * of one partition.
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_statistic.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
#include "utils/syscache.h"

#include "base/catalog.h"
#include "key/index_compile.h"
#include "planner/key_conditions.h"
#include "planner/key_rows.h"

/* A key column's row in pg_statistic, to be released, or NULL */
static HeapTuple
find_statistics(const IndexDef *def, const LeafIndex *leaf, int number)
{
	int column = index_def_column_of(def->key_columns[number].expression);
	Oid relation = column >= 0 ? leaf->table : leaf->index;
	int attribute = column >= 0
						? get_attnum(leaf->table, def->columns[column].name)
						: number + 1;

	return SearchSysCache3(STATRELATTINH, ObjectIdGetDatum(relation),
						   Int16GetDatum((int16) attribute),
						   BoolGetDatum(false));
}

/* The share of rows that have a constant, if it is a common one; or else 0 */
static double
share_of_common_value(HeapTuple statistics, const Const *value)
{
	AttStatsSlot common;
	double share = 0;

	if (value->constisnull ||
		!get_attstatsslot(&common, statistics, STATISTIC_KIND_MCV, InvalidOid,
						  ATTSTATSSLOT_VALUES | ATTSTATSSLOT_NUMBERS))
		return 0;

	/* Comparing bytes shows the statistics to no function. */
	if (get_typlen(common.valuetype) == value->constlen &&
		get_typbyval(common.valuetype) == value->constbyval)
	{
		for (int i = 0; i < common.nvalues; i++)
		{
			if (datum_image_eq(common.values[i], value->constvalue,
							   value->constbyval, value->constlen))
				share = common.numbers[i];
		}
	}
	free_attstatsslot(&common);
	return share;
}

/* The rows that one key column's condition finds, for one value */
static double
rows_by_column(HeapTuple statistics, double tuples, Node *condition)
{
	Form_pg_statistic form = catalog_form(statistics);
	Expr *value = key_condition_value(condition);
	double rows = form->stadistinct < 0	  ? -1 / form->stadistinct
				  : form->stadistinct > 0 ? tuples / form->stadistinct
										  : 1;

	if (value == NULL)
		return tuples * form->stanullfrac;
	rows *= 1 - form->stanullfrac;
	if (IsA(condition, OpExpr) && IsA(value, Const))
		return fmax(
			rows, tuples * share_of_common_value(statistics, (Const *) value));
	return rows;
}

/*
 * Estimates how many rows one key has in a partition that has it.  "leaf" is
 * zeroed if none has been analyzed.  A column without statistics is taken to be
 * unique.
 */
double
key_rows_in_partition(const IndexDef *def, const LeafIndex *leaf,
					  List *conditions)
{
	double rows = leaf->tuples;

	for (int i = 0; i < def->layout.column_count && rows > 1; i++)
	{
		HeapTuple statistics =
			def->unique ? NULL : find_statistics(def, leaf, i);
		double matching;

		if (!HeapTupleIsValid(statistics))
			return 1;
		matching =
			rows_by_column(statistics, leaf->tuples, list_nth(conditions, i));
		rows = Min(rows, matching);
		ReleaseSysCache(statistics);
	}
	return Max(rows, 1);
}

/* Estimates how many keys the conditions search for. */
double
key_rows_count_keys(PlannerInfo *root, List *conditions)
{
	ListCell *cell;

	foreach (cell, conditions)
	{
		if (IsA(lfirst(cell), ScalarArrayOpExpr))
		{
			Node *array = (Node *) key_condition_value(lfirst(cell));
			double length = estimate_array_length(root, array);

			return Max(length, 1);
		}
	}
	return 1;
}
