/*
 * gate_call.h
 *		Asking the filter when a gated scan starts.
 */
#ifndef GATE_CALL_H
#define GATE_CALL_H

#include "fmgr.h"

#include "scan/gate_report.h"

/*
 * The arguments of username_bloom.gate().  The call has the type of its first.
 *
 * A call with only the first two returns the value as it is.  It stands in the
 * copy of an index condition that EXPLAIN shows and that rechecks evaluate. The
 * position and what follows are there only if the key has several columns.
 */
typedef enum GateArgument
{
	GATE_ARG_VALUE,			/* for one key column: a value, or an array */
	GATE_ARG_FILTER_INDEX,	/* a regclass Const */
	GATE_ARG_SCANNED_INDEX, /* likewise */
	GATE_ARG_POSITION,		/* of that key column in the filter's key, from 1 */
	GATE_ARG_OTHER_VALUES /* of the other columns in order; NULL for IS NULL */
} GateArgument;

/* The SQL function, which calls gate_call() */
extern PGDLLEXPORT Datum username_bloom_gate(PG_FUNCTION_ARGS);

extern Datum gate_call(FunctionCallInfo fcinfo);
extern void gate_call_forget_last_key(void);
extern bool gate_call_wants_prefetch(const FmgrInfo *function);
extern void gate_call_prefetch(const FmgrInfo *function, Datum value);
extern void gate_call_report_to(FmgrInfo *function, GateReport *report,
								bool open_now);

#endif /* GATE_CALL_H */
