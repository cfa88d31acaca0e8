/*
 * key_conditions.c
 *		Finding the conditions that fix a partitioned table's key.
 *
 * The planner matches clauses only to the indexes of partitions, and only once
 * it has opened them all.  This does the same for equalities with the key of a
 * partitioned index.
 */
#include "postgres.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"

#include "utils/lsyscache.h"

#include "key/expr_calls.h"
#include "planner/key_conditions.h"
#include "scan/gate_match.h"

/*
 * Adds to *clauses those in a join tree that a row of the table must pass to
 * have any effect.  Returns true if the table is in the tree, and the clauses
 * above it count too: no join in between can replace its row by NULLs.
 */
static bool
collect_clauses(Node *tree, Index varno, List **clauses)
{
	const JoinExpr *join;
	ListCell *cell;

	if (IsA(tree, RangeTblRef))
		return ((RangeTblRef *) tree)->rtindex == (int) varno;
	if (IsA(tree, FromExpr))
	{
		foreach (cell, ((FromExpr *) tree)->fromlist)
		{
			if (!collect_clauses(lfirst(cell), varno, clauses))
				continue;
			*clauses =
				list_concat(*clauses, (List *) ((FromExpr *) tree)->quals);
			return true;
		}
		return false;
	}

	join = castNode(JoinExpr, tree);
	if (collect_clauses(join->larg, varno, clauses))
	{
		if (join->jointype == JOIN_INNER || join->jointype == JOIN_SEMI)
			*clauses = list_concat(*clauses, (List *) join->quals);
		return join->jointype != JOIN_FULL;
	}
	if (!collect_clauses(join->rarg, varno, clauses))
		return false;
	if (join->jointype != JOIN_FULL)
		*clauses = list_concat(*clauses, (List *) join->quals);
	return join->jointype == JOIN_INNER;
}

/*
 * Lists the columns that the clauses compare with a constant or a parameter,
 * directly or by way of other columns.
 */
static List *
pinned_columns(List *clauses)
{
	List *pinned = NIL;
	int known;

	do
	{
		ListCell *cell;

		known = list_length(pinned);
		foreach (cell, clauses)
		{
			Node *sides[] = {NULL, NULL};

			if (!is_opclause(lfirst(cell)) || get_rightop(lfirst(cell)) == NULL)
				continue;
			sides[0] = without_relabeling(get_leftop(lfirst(cell)));
			sides[1] = without_relabeling(get_rightop(lfirst(cell)));
			for (int i = 0; i < 2; i++)
			{
				if (IsA(sides[i], Var) && (!contain_var_clause(sides[1 - i]) ||
										   list_member(pinned, sides[1 - i])))
					pinned = list_append_unique(pinned, sides[i]);
			}
		}
	} while (list_length(pinned) > known);
	return pinned;
}

/*
 * Returns the clauses that restrict a table alone, before the planner has
 * handed them out to its relations.  Sets *restricted, as pull_varattnos()
 * does, to the columns in those and in the clauses that the planner is likely
 * to derive.
 */
List *
key_conditions_in_query(PlannerInfo *root, Index varno, Bitmapset **restricted)
{
	List *clauses = NIL;
	List *own = NIL;
	ListCell *cell;

	collect_clauses((Node *) root->parse->jointree, varno, &clauses);
	foreach (cell, clauses)
	{
		int only;

		if (bms_get_singleton_member(pull_varnos(root, lfirst(cell)), &only) &&
			only == (int) varno)
			own = lappend(own, lfirst(cell));
	}
	*restricted = NULL;
	pull_varattnos((Node *) own, varno, restricted);
	if (list_length(own) < list_length(clauses))
		pull_varattnos((Node *) pinned_columns(clauses), varno, restricted);
	return own;
}

/* One of the index's expressions, as the planner would have it in a clause */
static Node *
as_in_query(const IndexDef *def, Expr *expression, Index varno)
{
	Node *result = (Node *) index_def_with_vars(def, expression);

	if (!IsA(result, Var))
		result = eval_const_expressions(NULL, result);
	ChangeVarNodes(result, 1, (int) varno, 0);
	return result;
}

/* The right side of a key condition, or NULL for IS NULL */
Expr *
key_condition_value(Node *condition)
{
	if (IsA(condition, NullTest))
		return NULL;
	return lsecond(IsA(condition, OpExpr)
					   ? ((OpExpr *) condition)->args
					   : castNode(ScalarArrayOpExpr, condition)->args);
}

/* The same test with its operands swapped, or NULL */
static Node *
commuted(Node *clause)
{
	const OpExpr *test = (OpExpr *) clause;
	Oid commutator;

	if (!is_opclause(clause) || list_length(test->args) != 2 ||
		!OidIsValid(commutator = get_commutator(test->opno)))
		return NULL;
	return (Node *) make_opclause(commutator, test->opresulttype, false,
								  lsecond(test->args), linitial(test->args),
								  test->opcollid, test->inputcollid);
}

/* True if the clause tests for equality as the key column does, on its left. */
static bool
tests_column(Node *clause, const KeyColumn *column, Node *key)
{
	const OpExpr *test = (OpExpr *) clause;
	const ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) clause;
	const NullTest *null_test = (NullTest *) clause;

	if (clause == NULL)
		return false;
	if (IsA(clause, NullTest))
		return null_test->nulltesttype == IS_NULL && !null_test->argisrow &&
			   equal(without_relabeling((Node *) null_test->arg), key);
	if (IsA(clause, OpExpr))
		return list_length(test->args) == 2 &&
			   equal(without_relabeling(linitial(test->args)), key) &&
			   gate_match_is_equality(column, test->opno, test->inputcollid);
	return IsA(clause, ScalarArrayOpExpr) && any->useOr &&
		   equal(without_relabeling(linitial(any->args)), key) &&
		   gate_match_is_equality(column, any->opno, any->inputcollid);
}

/* True if the value is the same for all of the table's rows. */
static bool
is_fixed(PlannerInfo *root, Index varno, Node *value)
{
	return value == NULL || IsA(value, Const) || IsA(value, Param) ||
		   (!bms_is_member((int) varno, pull_varnos(root, value)) &&
			!contain_volatile_functions(value) && !contain_subplans(value));
}

/* Finds a condition for one key column, one without an array if it can. */
static Node *
match_column(PlannerInfo *root, Index varno, const IndexDef *def, int number,
			 List *clauses)
{
	const KeyColumn *column = &def->key_columns[number];
	Node *key = without_relabeling(as_in_query(def, column->expression, varno));
	Node *with_array = NULL;
	ListCell *cell;

	foreach (cell, clauses)
	{
		Node *clause = lfirst(cell);

		if (!tests_column(clause, column, key))
			clause = commuted(clause);
		if (!tests_column(clause, column, key) ||
			!is_fixed(root, varno, (Node *) key_condition_value(clause)))
			continue;
		if (!IsA(clause, ScalarArrayOpExpr))
			return clause;
		with_array = clause;
	}
	return with_array;
}

/*
 * Returns a condition for each key column of a partitioned index, in the form
 * that located_scan.h describes.  Returns NIL unless the clauses have all of
 * them, and imply the index's predicate.
 */
List *
key_conditions_match(PlannerInfo *root, Index varno, const IndexDef *def,
					 List *clauses)
{
	List *conditions = NIL;
	int arrays = 0;
	int values = 0;

	for (int i = 0; i < def->layout.column_count; i++)
	{
		Node *condition = match_column(root, varno, def, i, clauses);

		if (condition == NULL)
			return NIL;
		arrays += IsA(condition, ScalarArrayOpExpr);
		values += !IsA(condition, NullTest);
		conditions = lappend(conditions, condition);
	}
	if (arrays > 1 || values == 0)
		return NIL;
	if (def->predicate != NULL &&
		!predicate_implied_by(
			make_ands_implicit(canonicalize_qual(
				(Expr *) as_in_query(def, def->predicate, varno), false)),
			clauses, false))
		return NIL;
	return conditions;
}

/* True if a clause is one of the conditions, either way round. */
bool
key_conditions_include(List *conditions, Expr *clause)
{
	return list_member(conditions, clause) ||
		   list_member(conditions, commuted((Node *) clause));
}
