/*
 * letter_case.c
 *		Which indexes compare names without regard to case.
 *
 * This decides whether attach() warns, and whether a table stands for one
 * index.  The caller has locked the table.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "key/expr_calls.h"
#include "metadata/letter_case.h"

/* Walker that collects the columns that lower() or upper() is applied to. */
static bool
collect_folded(Node *node, void *columns)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr) && (((FuncExpr *) node)->funcid == F_LOWER_TEXT ||
								((FuncExpr *) node)->funcid == F_UPPER_TEXT))
		pull_varattnos(node, 1, columns);
	return expression_tree_walker(node, collect_folded, columns);
}

/* The columns that the key folds, numbered as by pull_varattnos() */
static Bitmapset *
folded_columns(const IndexDef *def)
{
	Bitmapset *columns = NULL;

	for (int i = 0; i < def->layout.column_count; i++)
		collect_folded(
			(Node *) index_def_with_vars(def, def->key_columns[i].expression),
			&columns);
	return columns;
}

/*
 * Returns the columns that the index compares case-sensitively.  Those passed
 * to a user-defined function are left out, since it may fold case.
 */
static Bitmapset *
case_sensitive_columns(const IndexDef *def)
{
	Bitmapset *columns = NULL;

	for (int i = 0; i < def->layout.column_count; i++)
	{
		const KeyColumn *key = &def->key_columns[i];

		if ((key->equality_function == F_TEXTEQ ||
			 key->equality_function == F_BPCHAREQ ||
			 key->equality_function == F_NAMEEQ) &&
			get_collation_isdeterministic(key->collation) &&
			expr_is_built_in((Node *) key->expression))
			pull_varattnos((Node *) index_def_with_vars(def, key->expression),
						   1, &columns);
	}
	return bms_del_members(columns, folded_columns(def));
}

/* True if the key applies lower() or upper() to a column. */
bool
case_is_folded(const IndexDef *def)
{
	return !bms_is_empty(folded_columns(def));
}

/* The first of "others" to fold a column whose case "def" heeds, or NULL */
IndexDef *
case_find_folding_index(const IndexDef *def, List *others)
{
	Bitmapset *sensitive = case_sensitive_columns(def);
	ListCell *cell;

	foreach (cell, others)
	{
		if (bms_overlap(sensitive, folded_columns(lfirst(cell))))
			return lfirst(cell);
	}
	return NULL;
}
