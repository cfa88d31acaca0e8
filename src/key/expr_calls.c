/*
 * expr_calls.c
 *		What kinds of function an expression calls.
 *
 * Nothing here plans or runs the expression.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "key/expr_calls.h"

/*
 * True if "test" is true of any function that the expression calls.  A cast to
 * a domain counts too, since the domain's constraints can call anything.
 */
static bool
calls_any(Node *node, void *test)
{
	if (node == NULL)
		return false;
	return IsA(node, CoerceToDomain) ||
		   check_functions_in_node(node, *(check_function_callback *) test,
								   NULL) ||
		   expression_tree_walker(node, calls_any, test);
}

static bool
is_user_defined(Oid function, void *unused)
{
	return function >= FirstUnpinnedObjectId;
}

/*
 * True if the expression, which may be NULL, calls only built-in functions.  In
 * an index those are immutable, and give every role and search_path the same
 * result.
 */
bool
expr_is_built_in(Node *expression)
{
	check_function_callback test = is_user_defined;

	return !calls_any(expression, (void *) &test);
}

/*
 * False for an immutable C function, and for a built-in one that is not
 * volatile, apart from table_to_xml() and its like.  Any other function may run
 * a query, whatever its label: a stable one can call a volatile one.
 */
bool
function_may_run_query(Oid function)
{
	HeapTuple row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc form;
	bool result;

	if (!HeapTupleIsValid(row))
		return true;
	form = (Form_pg_proc) GETSTRUCT(row);
	if (is_user_defined(function, NULL))
		result = form->provolatile != PROVOLATILE_IMMUTABLE ||
				 (form->prolang != ClanguageId &&
				  form->prolang != INTERNALlanguageId);
	else
		result = form->provolatile == PROVOLATILE_VOLATILE ||
				 form->prorettype == XMLOID;
	ReleaseSysCache(row);
	return result;
}

static bool
may_run_query(Oid function, void *unused)
{
	return function_may_run_query(function);
}

/* True if function_may_run_query() is true of anything that it calls. */
bool
expr_may_run_query(Node *expression)
{
	check_function_callback test = may_run_query;

	return calls_any(expression, (void *) &test);
}

static bool
is_not_leakproof(Oid function, void *unused)
{
	return !get_func_leakproof(function);
}

static bool
has_effect(Node *node, void *unused)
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
		case T_TargetEntry:
		case T_Var:
			return check_functions_in_node(node, is_not_leakproof, NULL) ||
				   expression_tree_walker(node, has_effect, NULL);
		default:
			return true;
	}
}

/* False if evaluating the expression can raise no error and change nothing */
bool
expr_may_have_effect(Node *expression)
{
	return has_effect(expression, NULL);
}

static bool
has_executor_param(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	return (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC) ||
		   expression_tree_walker(node, has_executor_param, NULL);
}

/* True if the expression has a parameter that the plan itself computes. */
bool
expr_has_executor_param(Node *expression)
{
	return has_executor_param(expression, NULL);
}

/* False for an immutable function that raises no error, whatever it is given */
static bool
may_fail_or_vary(Oid function, void *unused)
{
	return function != F_LOWER_TEXT && function != F_UPPER_TEXT &&
		   function != F_BTRIM_TEXT && function != F_TEXTCAT &&
		   (!get_func_leakproof(function) ||
			func_volatile(function) != PROVOLATILE_IMMUTABLE);
}

static bool
is_unpredictable(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Param:
			return ((Param *) node)->paramkind != PARAM_EXTERN;
		case T_ArrayExpr:
			return ((ArrayExpr *) node)->multidims ||
				   expression_tree_walker(node, is_unpredictable, NULL);
		case T_ArrayCoerceExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_Const:
		case T_FuncExpr:
		case T_List:
		case T_OpExpr:
		case T_RelabelType:
			return check_functions_in_node(node, may_fail_or_vary, NULL) ||
				   expression_tree_walker(node, is_unpredictable, NULL);
		default:
			return true;
	}
}

/*
 * False if the expression, which may be NULL, can be evaluated at any time in
 * its statement, with no error and with the same result.
 */
bool
expr_may_fail_or_vary(Node *expression)
{
	return is_unpredictable(expression, NULL);
}
