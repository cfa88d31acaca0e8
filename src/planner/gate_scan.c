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

#include "catalog/pg_collation.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "filter/cached_filter.h"
#include "key/expr_calls.h"
#include "planner/gate_scan.h"

/* True if the left side of an index condition is one of these index columns */
static bool
is_one_of(Expr *operand, const Bitmapset *columns)
{
	if (IsA(operand, RelabelType))
		operand = ((RelabelType *) operand)->arg;
	return IsA(operand, Var) &&
		   bms_is_member(((Var *) operand)->varattno, columns);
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
	/* The planner has matched the collation with the scanned index's. */
	return gate_match_is_equality(column, opno, column->collation) &&
		   is_one_of(linitial(*operands_of(condition)), scanned);
}

/* Finds a condition for a key column, one without an array if it can. */
static bool
bind_column(const GateScan *scan, Gate *gate, int column)
{
	bool found = false;
	ListCell *cell;

	foreach (cell, *scan->conditions)
	{
		Node *condition = lfirst(cell);
		bool is_array = IsA(condition, ScalarArrayOpExpr);

		if ((found && is_array) ||
			!binds(condition, &gate->def->key_columns[column],
				   gate->match->scanned_columns[column]))
			continue;
		gate->bindings[column] = (Binding){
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
		!may_be_repeated(lfirst(cell)) || expr_has_executor_param(lfirst(cell));
	return sensitive <= 1;
}

/*
 * Chooses the column whose value the gate replaces: the one that cannot be
 * copied, or else the last that the scan evaluates.  The gate gets copies of
 * the others' values.  Returns why there is no such column, or NULL.
 */
static const char *
choose_gated_column(const GateScan *scan, Gate *gate)
{
	const Binding *bindings = gate->bindings;
	int last = -1;
	int forced = -1;
	int forced_count = 0;

	for (int i = 0; i < gate->def->layout.column_count; i++)
	{
		if (bindings[i].value == NULL)
			continue;
		if (last < 0 || bindings[i].place > bindings[last].place)
			last = i;
		if (gate->def->layout.column_count > 1 &&
			(bindings[i].is_array ||
			 !may_be_repeated((Node *) bindings[i].value)))
		{
			forced = i;
			forced_count++;
		}
	}
	if (last < 0)
		return "Every key column is compared by IS NULL.";
	gate->gated_column = forced_count > 0 ? forced : last;
	if (forced_count > 1 ||
		(gate->gated_column != last &&
		 !keeps_order_of_effects(scan, bindings[forced].place)))
		return "More than one key column is compared with an array, a subquery, or a function that is user-defined or not immutable.";
	return NULL;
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
	if (!expr_may_have_effect((Node *) scan->row_conditions))
		known = list_concat(known, scan->row_conditions);
	return predicate_implied_by(
		predicate_conditions(scan, match->filter_predicate), known, false);
}

/* Completes the gate.  Returns why it cannot gate the scan, or NULL. */
static const char *
check_gate(const GateScan *scan, Gate *gate)
{
	if (gate->match->mismatch != NULL)
		return gate->match->mismatch;
	for (int i = 0; i < gate->def->layout.column_count; i++)
	{
		if (!bind_column(scan, gate, i))
			return "The index condition does not compare every key column of the filter for equality with a value of its own type.";
	}
	if (!implies_predicate(scan, gate->match))
		return "The scan is not known to imply the predicate of the filter's index.";
	return choose_gated_column(scan, gate);
}

static Const *
make_regclass(Oid relation)
{
	return makeConst(REGCLASSOID, -1, InvalidOid, sizeof(Oid),
					 ObjectIdGetDatum(relation), false, true);
}

/* The gate's arguments after GATE_ARG_VALUE */
static List *
gate_arguments(const GateScan *scan, const Gate *gate)
{
	const IndexDef *def = gate->def;
	List *arguments =
		list_make2(make_regclass(def->index), make_regclass(scan->index));

	if (def->layout.column_count == 1)
		return arguments;

	arguments =
		lappend(arguments,
				makeConst(INT4OID, -1, InvalidOid, sizeof(int32),
						  Int32GetDatum(gate->gated_column + 1), false, true));
	for (int i = 0; i < def->layout.column_count; i++)
	{
		Expr *value = gate->bindings[i].value;

		if (i == gate->gated_column)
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

/* Puts the gate in the scan.  "function" is username_bloom.gate(). */
void
gate_scan_add(const GateScan *scan, const Gate *gate, Oid function)
{
	int place = gate->bindings[gate->gated_column].place;

	Assert(*scan->conditions != NIL);
	*scan->conditions = wrap_value(*scan->conditions, place, function,
								   gate_arguments(scan, gate));
	if (scan->originals == NULL)
		return;

	/* The planner makes the two lists from the same clauses, in order. */
	Assert(*scan->originals != NIL &&
		   list_length(*scan->originals) == list_length(*scan->conditions));
	*scan->originals = wrap_value(*scan->originals, place, function,
								  list_make1(make_regclass(gate->def->index)));
}

/*
 * Chooses the filter, from a list of CachedFilter, that is to gate the scan.
 * Returns false if none can.  Then gate->objection says why, unless none is for
 * the scanned table.  Each filter's objection is also reported at "log_level".
 * The caller has locked the filters' tables, and holds the cache.
 */
bool
gate_scan_choose(const GateScan *scan, List *filters, int log_level, Gate *gate)
{
	bool found = false;
	ListCell *cell;

	gate->objection = NULL;
	foreach (cell, filters)
	{
		const IndexDef *def = ((CachedFilter *) lfirst(cell))->def;
		Gate next = {.def = def, .match = gate_match(scan->index, def->index)};

		if (next.match == NULL)
			continue;
		if ((next.objection = check_gate(scan, &next)) == NULL)
		{
			if (!found ||
				(gate->match->covers_more && !next.match->covers_more))
				*gate = next;
			found = true;
			continue;
		}
		ereport(
			log_level,
			errmsg(
				"the filter of index \"%s\" cannot gate a scan of index \"%s\"",
				def->name, get_rel_name(scan->index)),
			errdetail("%s", next.objection));
		if (!found && (gate->objection == NULL || next.match->mismatch == NULL))
			*gate = next;
	}
	return found;
}
