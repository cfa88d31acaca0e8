/*
 * expr_calls.h
 *		What kinds of function an expression calls.
 */
#ifndef EXPR_CALLS_H
#define EXPR_CALLS_H

#include "nodes/primnodes.h"

/* The expression below any binary-compatible casts.  It may be NULL. */
static inline Node *
without_relabeling(Node *expression)
{
	while (expression != NULL && IsA(expression, RelabelType))
		expression = (Node *) ((RelabelType *) expression)->arg;
	return expression;
}

extern bool expr_is_built_in(Node *expression);
extern bool expr_may_run_query(Node *expression);
extern bool expr_may_have_effect(Node *expression);
extern bool expr_may_fail_or_vary(Node *expression);
extern bool expr_has_executor_param(Node *expression);
extern bool function_may_run_query(Oid function);

#endif /* EXPR_CALLS_H */
