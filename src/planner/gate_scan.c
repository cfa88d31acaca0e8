/*
 * gate_scan.c
 *		Putting a gate in one index scan's conditions.
 *
 * A filter can answer for a scan if it holds every row that the scan could
 * return.  So the scan must have an equality for each of the filter's key
 * columns, and must imply the filter's predicate.  One of those conditions then
 * gets a call of username_bloom.gate() around its value.
 */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "filter/cached_filter.h"
#include "key/expr_calls.h"
#include "planner/gate_match.h"
#include "planner/gate_scan.h"

/* The condition that gives one of the filter's key columns its value */
typedef struct Binding
{
	int place;	 /* in GateScan.conditions */
	Expr *value; /* NULL for IS NULL */
	bool is_array;
} Binding;

/* A way to gate a scan */
typedef struct Candidate
{
	const IndexDef *def; /* of the filter's index */
	const GateMatch *match;
	Binding bindings[INDEX_MAX_KEYS];
	int gated_column; /* the one whose value the gate replaces */
} Candidate;

/* True if the left side of an index condition is one of these index columns */
static bool
is_one_of(Expr *operand, const Bitmapset *columns)
{
	if (IsA(operand, RelabelType))
		operand = ((RelabelType *) operand)->arg;
	return IsA(operand, Var) &&
		   bms_is_member(((Var *) operand)->varattno, columns);
}

/* True for the column's own equality, and between integers of any widths. */
static bool
is_equality(Oid opno, const KeyColumn *column)
{
	return opno == column->equality ||
		   (column->family == INTEGER_BTREE_FAM_OID &&
			get_op_opfamily_strategy(opno, column->family) ==
				BTEqualStrategyNumber);
}

/* The operands of "=" or "= ANY" */
static List **
operands_of(Node *condition)
{
	return IsA(condition, OpExpr)
			   ? &((OpExpr *) condition)->args
			   : &castNode(ScalarArrayOpExpr, condition)->args;
}

/* True if the condition leaves one value, or one array, for the key column. */
static bool
binds(Node *condition, const KeyColumn *column, const Bitmapset *scanned)
{
	Oid opno;

	if (IsA(condition, NullTest))
		return ((NullTest *) condition)->nulltesttype == IS_NULL &&
			   is_one_of(((NullTest *) condition)->arg, scanned);
	if (IsA(condition, OpExpr))
		opno = ((OpExpr *) condition)->opno;
	else if (IsA(condition, ScalarArrayOpExpr))
		opno = ((ScalarArrayOpExpr *) condition)->opno;
	else
		return false;
	return is_equality(opno, column) &&
		   is_one_of(linitial(*operands_of(condition)), scanned);
}

/* Finds a condition for a key column, one without an array if it can. */
static bool
bind_column(const GateScan *scan, Candidate *candidate, int column)
{
	bool found = false;
	ListCell *cell;

	foreach (cell, *scan->conditions)
	{
		Node *condition = lfirst(cell);
		bool is_array = IsA(condition, ScalarArrayOpExpr);

		if ((found && is_array) ||
			!binds(condition, &candidate->def->key_columns[column],
				   candidate->match->scanned_columns[column]))
			continue;
		candidate->bindings[column] = (Binding){
			foreach_current_index(cell),
			IsA(condition, NullTest) ? NULL : lsecond(*operands_of(condition)),
			is_array};
		found = true;
	}
	return found;
}

/*
 * True if a second evaluation gives the same value, and nobody can tell that it
 * took place.  A stable function will not do: evaluating another condition's
 * value in between can change a setting that it reads.
 */
static bool
may_be_repeated(Node *value)
{
	return expr_is_built_in(value) && !contain_mutable_functions(value) &&
		   !contain_subplans(value);
}

/* True if the expression has a parameter that may be a subquery's result. */
static bool
has_executor_param(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	return (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC) ||
		   expression_tree_walker(node, has_executor_param, NULL);
}

/*
 * The gate evaluates the values of later conditions before their turn.  True if
 * that can change no result: a subquery runs when its result is first needed,
 * and can affect any value that is not a constant.
 */
static bool
keeps_order_of_effects(const GateScan *scan, int place)
{
	int sensitive = 0;
	ListCell *cell;

	for_each_from(cell, *scan->conditions, place + 1) sensitive +=
		!may_be_repeated(lfirst(cell)) ||
		has_executor_param(lfirst(cell), NULL);
	return sensitive <= 1;
}

/*
 * Chooses the column whose value the gate replaces: the one that cannot be
 * copied, or else the last that the scan evaluates.  The gate gets copies of
 * the others' values.  Returns why there is no such column, or NULL.
 */
static const char *
choose_gated_column(const GateScan *scan, Candidate *candidate)
{
	const Binding *bindings = candidate->bindings;
	int last = -1;
	int forced = -1;
	int forced_count = 0;

	for (int i = 0; i < candidate->def->layout.column_count; i++)
	{
		if (bindings[i].value == NULL)
			continue;
		if (last < 0 || bindings[i].place > bindings[last].place)
			last = i;
		if (candidate->def->layout.column_count > 1 &&
			(bindings[i].is_array ||
			 !may_be_repeated((Node *) bindings[i].value)))
		{
			forced = i;
			forced_count++;
		}
	}
	if (last < 0)
		return "Every key column is compared by IS NULL.";
	candidate->gated_column = forced_count > 0 ? forced : last;
	if (forced_count > 1 ||
		(candidate->gated_column != last &&
		 !keeps_order_of_effects(scan, bindings[forced].place)))
		return "More than one key column is compared with an array, a subquery, or a function that is user-defined or not immutable.";
	return NULL;
}

static bool
is_not_leakproof(Oid function, void *unused)
{
	return !get_func_leakproof(function);
}

/* False if evaluating the expression can raise no error and change nothing */
static bool
may_have_effect(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Param:
			return ((Param *) node)->paramkind != PARAM_EXTERN;
		case T_BoolExpr:
		case T_BooleanTest:
		case T_Const:
		case T_List:
		case T_NullTest:
		case T_OpExpr:
		case T_RelabelType:
		case T_ScalarArrayOpExpr:
		case T_Var:
			return check_functions_in_node(node, is_not_leakproof, NULL) ||
				   expression_tree_walker(node, may_have_effect, NULL);
		default:
			return true;
	}
}

/* A built-in index predicate, as the planner would have it for this scan */
static List *
predicate_conditions(const GateScan *scan, Expr *predicate)
{
	Node *simplified = eval_const_expressions(NULL, (Node *) predicate);

	simplified = (Node *) canonicalize_qual((Expr *) simplified, false);
	ChangeVarNodes(simplified, 1, (int) scan->varno, 0);
	return make_ands_implicit((Expr *) simplified);
}

/*
 * True if every row that the scan returns satisfies the filter's predicate.
 * When that rests on conditions that are checked row by row, the gate spares
 * them rows that fail, so they must have no effect but their result.
 */
static bool
implies_predicate(const GateScan *scan, const GateMatch *match)
{
	List *known = NIL;

	if (match->filter_predicate == NULL)
		return true;
	if (!expr_is_built_in((Node *) match->filter_predicate))
		return false;

	if (match->scanned_predicate != NULL &&
		expr_is_built_in((Node *) match->scanned_predicate))
		known = predicate_conditions(scan, match->scanned_predicate);
	if (scan->originals != NULL)
		known = list_concat(known, *scan->originals);
	if (!may_have_effect((Node *) scan->row_conditions, NULL))
		known = list_concat(known, scan->row_conditions);
	return predicate_implied_by(
		predicate_conditions(scan, match->filter_predicate), known, false);
}

/* Completes the candidate.  Returns why it cannot gate the scan, or NULL. */
static const char *
check_candidate(const GateScan *scan, Candidate *candidate)
{
	if (candidate->match->mismatch != NULL)
		return candidate->match->mismatch;
	for (int i = 0; i < candidate->def->layout.column_count; i++)
	{
		if (!bind_column(scan, candidate, i))
			return "The index condition does not compare every key column of the filter for equality with a value of its own type.";
	}
	if (!implies_predicate(scan, candidate->match))
		return "The scan is not known to imply the predicate of the filter's index.";
	return choose_gated_column(scan, candidate);
}

static Const *
make_regclass(Oid relation)
{
	return makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid),
					 ObjectIdGetDatum(relation), false, true);
}

/* The gate's arguments after GATE_ARG_VALUE */
static List *
gate_arguments(const GateScan *scan, const Candidate *candidate)
{
	const IndexDef *def = candidate->def;
	List *arguments =
		list_make2(make_regclass(def->index), make_regclass(scan->index));

	if (def->layout.column_count == 1)
		return arguments;

	arguments =
		lappend(arguments, makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
									 Int32GetDatum(candidate->gated_column + 1),
									 false, true));
	for (int i = 0; i < def->layout.column_count; i++)
	{
		Expr *value = candidate->bindings[i].value;

		if (i == candidate->gated_column)
			continue;
		arguments = lappend(
			arguments, value != NULL
						   ? copyObjectImpl(value)
						   : makeNullConst(TEXTOID, -1, DEFAULT_COLLATION_OID));
	}
	return arguments;
}

/*
 * Returns a copy of the conditions, in which the value of the one at "place" is
 * the first argument of a call.  The planner may have used a node twice, so
 * none is changed in place.
 */
static List *
wrap_value(List *conditions, int place, Oid function, List *more_arguments)
{
	Node *condition = list_nth(conditions, place);
	size_t size =
		IsA(condition, OpExpr) ? sizeof(OpExpr) : sizeof(ScalarArrayOpExpr);
	Node *copy = memcpy(palloc(size), condition, size);
	List **operands = operands_of(copy);
	Node *value = lsecond(*operands);

	*operands = list_make2(
		linitial(*operands),
		makeFuncExpr(function, exprType(value), lcons(value, more_arguments),
					 exprCollation(value), InvalidOid, COERCE_EXPLICIT_CALL));
	conditions = list_copy(conditions);
	lfirst(list_nth_cell(conditions, place)) = copy;
	return conditions;
}

static void
add_gate(const GateScan *scan, const Candidate *candidate, Oid function)
{
	int place = candidate->bindings[candidate->gated_column].place;

	Assert(*scan->conditions != NIL);
	*scan->conditions = wrap_value(*scan->conditions, place, function,
								   gate_arguments(scan, candidate));
	if (scan->originals == NULL)
		return;

	/* The planner makes the two lists from the same clauses, in order. */
	Assert(*scan->originals != NIL &&
		   list_length(*scan->originals) == list_length(*scan->conditions));
	*scan->originals =
		wrap_value(*scan->originals, place, function,
				   list_make1(make_regclass(candidate->def->index)));
}

/* True if the expression calls the function. */
static bool
calls_function(Node *node, void *function)
{
	if (node == NULL)
		return false;
	return (IsA(node, FuncExpr) &&
			((FuncExpr *) node)->funcid == *(Oid *) function) ||
		   expression_tree_walker(node, calls_function, function);
}

/*
 * Gates the scan with one of the filters, a list of CachedFilter, if any of
 * them can answer for it.  "function" is username_bloom.gate().  The caller has
 * locked the filters' tables, and holds the cache.
 */
bool
gate_scan(const GateScan *scan, List *filters, Oid function)
{
	Candidate best = {.def = NULL};
	ListCell *cell;

	/* Another planner hook may return a plan that we have seen before. */
	if (calls_function((Node *) *scan->conditions, &function))
		return false;

	foreach (cell, filters)
	{
		const IndexDef *def = ((CachedFilter *) lfirst(cell))->def;
		Candidate candidate = {.def = def,
							   .match = gate_match(scan->index, def->index)};
		const char *reason;

		if (candidate.match == NULL)
			continue;
		if ((reason = check_candidate(scan, &candidate)) != NULL)
			ereport(
				DEBUG1,
				errmsg(
					"the filter of index \"%s\" cannot gate a scan of index \"%s\"",
					def->name, get_rel_name(scan->index)),
				errdetail("%s", reason));
		else if (best.def == NULL ||
				 (best.match->covers_more && !candidate.match->covers_more))
			best = candidate;
	}
	if (best.def != NULL)
		add_gate(scan, &best, function);
	return best.def != NULL;
}
