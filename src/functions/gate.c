/*
 * gate.c
 *		The SQL function that stands in a gated scan's index condition.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/primnodes.h"

#include "planner/gate_call.h"

PG_FUNCTION_INFO_V1(username_bloom_gate);

/*
 * username_bloom.gate() answers without a privilege check, so only a plan may
 * call it.  It is declared to return void, and only our planner hook can make a
 * call of it that has another type.
 */
Datum
username_bloom_gate(PG_FUNCTION_ARGS)
{
	FuncExpr *call = (FuncExpr *) fcinfo->flinfo->fn_expr;

	if (call == NULL || !IsA(call, FuncExpr) || call->funcresulttype == VOIDOID)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("username_bloom.gate() cannot be called from SQL"),
			errhint(
				"Set username_bloom.gate_queries to on, and write the query without it."));
	return gate_call(fcinfo);
}
