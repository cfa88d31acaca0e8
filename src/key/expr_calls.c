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
