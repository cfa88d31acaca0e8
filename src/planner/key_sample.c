/*
 * key_sample.c
 *		Estimating how many of a join's keys a filter will pass.
 *
 * We ask the filter about a few rows of the outer table.  Its statistics would
 * be a sample too, but a table that was just loaded has none, or has those of
 * its last load.
 *
 * A plan's cost tells of the result, so the role must be able to read both the
 * rows and the filter's keys.  Nothing that we evaluate can raise an error,
 * since the query might never have come to those rows.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_am.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/pathnode.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "scan/gate_filter.h"
#include "planner/key_sample.h"

/* With fewer outer rows, a sample would cost more than it could save. */
#define MIN_OUTER_ROWS 2000

#define SAMPLED_PAGES 32
#define ROWS_PER_PAGE 4

/* How many of a page's line pointers are tried; some lead to no visible row */
#define TRIES_PER_PAGE 32

/* The column or constant that a value is computed from; NULL if it is unsafe */
static Expr *
input_of(Expr *value)
{
	if (IsA(value, RelabelType))
		return input_of(((RelabelType *) value)->arg);
	if (IsA(value, FuncExpr))
	{
		const FuncExpr *call = (FuncExpr *) value;

		return (call->funcid == F_LOWER_TEXT || call->funcid == F_UPPER_TEXT ||
				call->funcid == F_BTRIM_TEXT) &&
					   OidIsValid(call->inputcollid)
				   ? input_of(linitial(call->args))
				   : NULL;
	}
	return IsA(value, Const) || IsA(value, Var) ? value : NULL;
}

/* Computes a value that input_of() has accepted. */
static Datum
evaluate(Expr *value, TupleTableSlot *row, bool *isnull)
{
	Datum argument;

	if (IsA(value, RelabelType))
		return evaluate(((RelabelType *) value)->arg, row, isnull);
	if (IsA(value, Var))
		return slot_getattr(row, ((Var *) value)->varattno, isnull);
	if (IsA(value, Const))
	{
		*isnull = ((Const *) value)->constisnull;
		return ((Const *) value)->constvalue;
	}
	argument = evaluate(linitial(castNode(FuncExpr, value)->args), row, isnull);
	return *isnull ? argument
				   : OidFunctionCall1Coll(((FuncExpr *) value)->funcid,
										  ((FuncExpr *) value)->inputcollid,
										  argument);
}

static bool
may_read(Oid table, AttrNumber column)
{
	return (pg_class_aclcheck(table, GetUserId(), ACL_SELECT) == ACLCHECK_OK ||
			pg_attribute_aclcheck(table, column, GetUserId(), ACL_SELECT) ==
				ACLCHECK_OK) &&
		   check_enable_rls(table, InvalidOid, true) != RLS_ENABLED;
}

/* The one table that the values come from, if it may be sampled; or NULL */
static RangeTblEntry *
find_outer_table(PlannerInfo *root, const IndexDef *def, List *values)
{
	RangeTblEntry *outer = NULL;
	ListCell *cell;

	foreach (cell, values)
	{
		RangeTblEntry *entry;
		Var *column;

		if (lfirst(cell) == NULL)
			continue;
		if ((column = (Var *) input_of(lfirst(cell))) == NULL)
			return NULL;
		if (IsA(column, Const))
			continue;
		entry = root->simple_rte_array[column->varno];
		if ((outer != NULL && outer != entry) ||
			entry->rtekind != RTE_RELATION || column->varattno <= 0 ||
			find_base_rel(root, column->varno)->rows < MIN_OUTER_ROWS ||
			!may_read(entry->relid, column->varattno))
			return NULL;
		outer = entry;
	}
	for (int i = 0; outer != NULL && i < def->column_count; i++)
	{
		if (!may_read(def->table, def->columns[i].number))
			return NULL;
	}
	return outer;
}

/* True if a scan for the row's key would go to the index. */
static bool
row_passes(const VerdictScope *scope, KeyEncoder *encoder, List *values,
		   TupleTableSlot *row)
{
	Key key;

	for (int i = 0; i < list_length(values); i++)
	{
		Expr *value = list_nth(values, i);

		key.values[i] = 0;
		key.isnull[i] = true;
		if (value == NULL)
			continue;
		key.values[i] = evaluate(value, row, &key.isnull[i]);
		if (key.isnull[i])
			return false;
		key.values[i] =
			gate_key_value(&scope->cached->def->key_columns[i], key.values[i],
						   getBaseType(exprType((Node *) value)));
	}
	return verdict_for_key(scope, encoder, &key) != FILTER_LACKS;
}

/* The pages are evenly spaced, so the next plan finds them in memory. */
static double
sample_table(Relation table, const VerdictScope *scope, List *values)
{
	uint64 pages = RelationGetNumberOfBlocks(table);
	uint64 sampled_pages = Min(pages, SAMPLED_PAGES);
	TupleTableSlot *row = table_slot_create(table, NULL);
	KeyEncoder encoder;
	int sampled = 0;
	int passing = 0;

	encoding_init(&encoder, &scope->cached->def->layout, CurrentMemoryContext);
	for (uint64 i = 0; i < sampled_pages; i++)
	{
		BlockNumber page = (2 * i + 1) * pages / (2 * sampled_pages);
		int limit = sampled + ROWS_PER_PAGE;

		for (int line = 1; line <= TRIES_PER_PAGE && sampled < limit; line++)
		{
			ItemPointerData position;

			ItemPointerSet(&position, page, line);
			if (!table_tuple_fetch_row_version(table, &position,
											   GetActiveSnapshot(), row))
				continue;
			sampled++;
			passing += row_passes(scope, &encoder, values, row);
		}
	}
	ExecDropSingleTupleTableSlot(row);

	/* A sample cannot show that none passes, nor a tiny one that few do. */
	return (passing + 2.0) / (sampled + 2.0);
}

/*
 * Estimates the share of a parameterized scan's keys that the filter passes, or
 * returns 1.  "values" has an expression for each key column, or NULL for IS
 * NULL.  The caller holds the cache.
 */
double
key_sample_passing_share(PlannerInfo *root, const VerdictScope *scope,
						 List *values)
{
	RangeTblEntry *outer = find_outer_table(root, scope->cached->def, values);
	double share = 1;
	Relation table;

	if (outer == NULL || !ActiveSnapshotSet() || !verdict_is_available(scope))
		return 1;
	table = table_open(outer->relid, NoLock);
	if (table->rd_rel->relam == HEAP_TABLE_AM_OID &&
		RELKIND_HAS_STORAGE(table->rd_rel->relkind) &&
		!RELATION_IS_OTHER_TEMP(table))
	{
		share = sample_table(table, scope, values);
		root->glob->dependsOnRole = true;
	}
	table_close(table, NoLock);
	return share;
}

/*
 * True if key_sample_passing_share() could be below 1 for these outer tables.
 */
bool
key_sample_is_worthwhile(PlannerInfo *root, Relids outer)
{
	int varno = -1;

	while ((varno = bms_next_member(outer, varno)) >= 0)
	{
		if (root->simple_rel_array[varno] != NULL &&
			root->simple_rel_array[varno]->rows >= MIN_OUTER_ROWS)
			return true;
	}
	return false;
}
