/*
 * internal.c
 *		The SQL functions that a filter's trigger and a gated plan call.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "fmgr.h"

#include "base/compat.h"
#include "scan/gate_call.h"
#include "write/add_row.h"

SQL_FUNCTION(username_bloom_feed);
SQL_FUNCTION(username_bloom_registration);
SQL_FUNCTION(username_bloom_gate);

/*
 * username_bloom.feed(): the trigger's WHEN clause, which adds the new row's
 * keys to its table's filters.  Always returns false, so that the trigger
 * function is never queued.
 */
Datum
username_bloom_feed(PG_FUNCTION_ARGS)
{
	FmgrInfo *function = fcinfo->flinfo;

	if (function->fn_extra == NULL)
		function->fn_extra = add_row_create_state(function->fn_mcxt);
	add_row_by_tid(function->fn_extra, PG_GETARG_OID(0),
				   (ItemPointer) PG_GETARG_POINTER(1), NULL);
	PG_RETURN_BOOL(false);
}

/*
 * username_bloom.registration(): the trigger function.  It runs only if
 * somebody has changed the WHEN clause, and then returns the row unchanged.
 */
Datum
username_bloom_registration(PG_FUNCTION_ARGS)
{
	TriggerData *event = (TriggerData *) fcinfo->context;

	if (!CALLED_AS_TRIGGER(fcinfo))
		ereport(
			ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg(
				"username_bloom.registration() must be called as a trigger"));
	PG_RETURN_POINTER(event->tg_newtuple != NULL ? event->tg_newtuple
												 : event->tg_trigtuple);
}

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
				"Write the query without it. The planner adds the call where a filter can be used."));
	return gate_call(fcinfo);
}
