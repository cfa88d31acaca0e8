/*
 * gate_call.c
 *		Asking the filter when a gated scan starts.
 *
 * The executor evaluates the gate in place of an index condition's value, each
 * time that the scan starts.  We return NULL for a key that the filter lacks,
 * and an array without such keys.  A B-tree reads no page for a NULL key.  In
 * any doubt we return the value as it came.
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "base/settings.h"
#include "scan/gate_call.h"
#include "scan/gate_filter.h"

/*
 * Asking about a key that exists only costs time.  So after PASSING_RUN of
 * those in a row, a gate asks about one key in SAMPLE_INTERVAL, until one is
 * free.
 */
#define PASSING_RUN 256
#define SAMPLE_INTERVAL 32

/* What one gate keeps during one execution of its plan */
typedef struct GateCall
{
	FmgrInfo *function;
	GateFilter filter;
	const IndexDef *def; /* the filter's; NULL if every value passes through */
	MemoryContext context;
	KeyEncoder encoder;

	int column; /* the key column that GATE_ARG_VALUE is for */
	bool is_array;
	Oid types[INDEX_MAX_KEYS]; /* of the values, or of the array's elements */

	bool prefetches;	 /* the key is one value, and is cheap to hash */
	bool value_by_value; /* these two describe GATE_ARG_VALUE */
	int16 value_length;
	bool is_repetition; /* of a value that was counted for another partition */

	int passing_run;
	int unasked_run;	/* how many keys are still to pass without asking */
	GateReport *report; /* NULL unless EXPLAIN ANALYZE wants one */
} GateCall;

/*
 * The value that a partition's gate last counted.  The gates of the other
 * partitions get the same one next, and do not count it again.
 */
static struct
{
	const GateCall *call;
	const IndexDef *def;
	uint32 hash;
} last_counted;

/* The position among the call's arguments of a key column's value */
static inline int
argument_of(const GateCall *call, int column)
{
	if (column == call->column)
		return GATE_ARG_VALUE;
	return GATE_ARG_OTHER_VALUES +
		   (column < call->column ? column : column - 1);
}

static inline List *
arguments_of(const GateCall *call)
{
	return castNode(FuncExpr, call->function->fn_expr)->args;
}

static inline Datum
constant_argument(const GateCall *call, GateArgument argument)
{
	return list_nth_node(Const, arguments_of(call), argument)->constvalue;
}

static void
describe_arguments(GateCall *call)
{
	int column_count = call->def->layout.column_count;

	Assert(list_length(arguments_of(call)) ==
		   GATE_ARG_POSITION + (column_count == 1 ? 0 : column_count));
	call->column =
		column_count > 1
			? DatumGetInt32(constant_argument(call, GATE_ARG_POSITION)) - 1
			: 0;
	call->is_array = false;
	for (int i = 0; i < column_count; i++)
	{
		Oid operand_type = call->def->key_columns[i].operand_type;
		Oid type = exprType(list_nth(arguments_of(call), argument_of(call, i)));

		if (type != operand_type)
			type = getBaseType(type);
		if (type != operand_type && type_is_array(type))
		{
			Assert(i == call->column);
			call->is_array = true;
			type = getBaseType(get_element_type(type));
		}
		call->types[i] = type;
	}
	call->prefetches = column_count == 1 && !call->is_array &&
					   encoding_is_bytewise(&call->def->layout);
	call->value_length = call->def->layout.columns[0].length;
	if (call->filter.scope.partitions != NULL)
		get_typlenbyval(exprType(linitial(arguments_of(call))),
						&call->value_length, &call->value_by_value);
}

/* Sets up the call, or sets call->def to NULL. */
static void
open_call(GateCall *call)
{
	Oid scanned_index =
		DatumGetObjectId(constant_argument(call, GATE_ARG_SCANNED_INDEX));
	const char *objection = gate_filter_open(
		&call->filter,
		DatumGetObjectId(constant_argument(call, GATE_ARG_FILTER_INDEX)),
		scanned_index);

	call->def = NULL;
	call->prefetches = false;
	if (objection == NULL)
	{
		const IndexDef *def = call->filter.scope.cached->def;

		call->context =
			cache_renew_context(call->context, call->function->fn_mcxt);
		encoding_init(&call->encoder, &def->layout, call->context);
		call->def = def;
		describe_arguments(call);

		/* This can change at any time, so each key checks it again. */
		if (call->report != NULL || message_level_is_interesting(DEBUG1))
			objection = verdict_objection(&call->filter.scope);
	}
	if (objection == NULL)
		return;
	if (call->report != NULL)
		call->report->objection = objection;
	ereport(DEBUG1,
			errmsg("the gate passes every key to index \"%s\"",
				   get_rel_name(scanned_index)),
			errdetail("%s", objection));
}

static inline void
set_column(const GateCall *call, Key *key, int column, Datum value, bool isnull)
{
	key->isnull[column] = isnull;
	key->values[column] = isnull
							  ? value
							  : gate_key_value(&call->def->key_columns[column],
											   value, call->types[column]);
}

/* Sets every column of the key but the one that GATE_ARG_VALUE is for. */
static inline void
set_other_columns(const GateCall *call, Key *key, FunctionCallInfo fcinfo)
{
	for (int i = 0; i < call->def->layout.column_count; i++)
	{
		int argument = argument_of(call, i);

		if (i != call->column)
			set_column(call, key, i, PG_GETARG_DATUM(argument),
					   PG_ARGISNULL(argument));
	}
}

/* Call when a statement starts. */
void
gate_call_forget_last_key(void)
{
	last_counted.def = NULL;
}

/* True if another partition's gate has just counted this value or array. */
static bool
is_counted_already(const GateCall *call, Datum value)
{
	uint32 hash =
		datum_image_hash(value, call->value_by_value, call->value_length);

	if (last_counted.def == call->def && last_counted.hash == hash &&
		last_counted.call != call)
		return true;
	last_counted.call = call;
	last_counted.def = call->def;
	last_counted.hash = hash;
	return false;
}

static inline void
count_keys(GateCall *call, int keys, int asked, int lacking)
{
	if (asked > 0 && !call->is_repetition)
		filter_count(&call->filter.scope.cached->filter, asked, lacking, 0);
	if (unlikely(call->report != NULL))
		gate_report_add(call->report, keys, asked, lacking);
}

/* True if no row that the scan can return has this value. */
static inline bool
filter_lacks(GateCall *call, Key *key, Datum value)
{
	Verdict verdict;

	set_column(call, key, call->column, value, false);
	verdict = verdict_for_key(&call->filter.scope, &call->encoder, key);
	count_keys(call, 1, verdict != FILTER_NOT_USED, verdict == FILTER_LACKS);

	if (verdict != FILTER_PASSES)
		call->passing_run = 0;
	else if (call->passing_run < PASSING_RUN)
		call->passing_run++;
	else
		call->unasked_run = SAMPLE_INTERVAL - 1;
	return verdict == FILTER_LACKS;
}

/*
 * Copies to "kept" those of up to FILTER_BATCH_SIZE values that the filter does
 * not rule out, and returns how many they are.  The two arrays may overlap.
 */
static int
keep_possible(GateCall *call, Key *key, const Datum *values, int count,
			  Datum *kept)
{
	Verdict verdicts[FILTER_BATCH_SIZE] = {FILTER_NOT_USED};
	VerdictBatch batch;
	int kept_count = 0;
	int asked = 0;

	if (verdict_batch_begin(&batch, &call->filter.scope))
	{
		for (int i = 0; i < count; i++)
		{
			CHECK_FOR_INTERRUPTS();
			set_column(call, key, call->column, values[i], false);
			verdict_batch_add(&batch, &call->encoder, key, i);
		}
		verdict_batch_finish(&batch, verdicts);
	}
	for (int i = 0; i < count; i++)
	{
		asked += verdicts[i] != FILTER_NOT_USED;
		if (verdicts[i] != FILTER_LACKS)
			kept[kept_count++] = values[i];
	}
	count_keys(call, count, asked, count - kept_count);
	return kept_count;
}

/*
 * Returns the array without the elements that match no row, or NULL if none is
 * left.  A B-tree sorts the elements, so their order and shape do not matter.
 */
static ArrayType *
remove_lacking(GateCall *call, Key *key, ArrayType *array)
{
	Datum *values;
	bool *nulls;
	int total;
	int count = 0;
	int kept = 0;
	int16 length;
	bool by_value;
	char alignment;

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &length, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), length, by_value, alignment,
					  &values, &nulls, &total);
	for (int i = 0; i < total; i++)
	{
		if (!nulls[i])
			values[count++] = values[i];
	}

	for (int first = 0; first < count; first += FILTER_BATCH_SIZE)
		kept +=
			keep_possible(call, key, values + first,
						  Min(FILTER_BATCH_SIZE, count - first), values + kept);

	if (kept < count)
		array = kept == 0 ? NULL
						  : construct_array(values, kept, ARR_ELEMTYPE(array),
											length, by_value, alignment);

	/* A plan may have a gate for each of thousands of partitions. */
	pfree(values);
	pfree(nulls);
	return array;
}

static GateCall *
call_of(FmgrInfo *function)
{
	if (unlikely(function->fn_extra == NULL))
	{
		function->fn_extra =
			MemoryContextAllocZero(function->fn_mcxt, sizeof(GateCall));
		((GateCall *) function->fn_extra)->function = function;
	}
	return function->fn_extra;
}

/*
 * Has a gate fill in a report.  If parallel workers may run the scan and this
 * process may not, then "open_now" finds the objection that they will have.
 */
void
gate_call_report_to(FmgrInfo *function, GateReport *report, bool open_now)
{
	GateCall *call = call_of(function);

	call->report = report;
	if (open_now && ActiveSnapshotSet())
	{
		int hold = cache_hold();

		open_call(call);
		cache_release(hold);
	}
}

/* True if gate_call_prefetch() would now be of use, and may be called. */
bool
gate_call_wants_prefetch(const FmgrInfo *function)
{
	const GateCall *call = function->fn_extra;

	return call != NULL && call->prefetches &&
		   call->passing_run < PASSING_RUN &&
		   gate_filter_is_current(&call->filter);
}

/* Starts fetching the filter's bits for a value that the gate will soon get. */
void
gate_call_prefetch(const FmgrInfo *function, Datum value)
{
	GateCall *call = function->fn_extra;
	FilterHint hint = filter_hint(&call->filter.scope.cached->filter);
	const char *bytes = DatumGetPointer(value);
	Key key;

	if (!filter_hint_is_set(&hint) ||
		(call->value_length == -1 &&
		 (VARATT_IS_COMPRESSED(bytes) || VARATT_IS_EXTERNAL(bytes))))
		return;
	set_column(call, &key, 0, value, false);
	filter_prefetch(&hint, encoding_of_key(&call->encoder, &key));
}

/*
 * Evaluates a gate that gate_scan.c has put in a plan.  Allocates in the
 * current memory context, which the executor resets before it starts the scan
 * again.
 */
Datum
gate_call(FunctionCallInfo fcinfo)
{
	Datum value = PG_GETARG_DATUM(GATE_ARG_VALUE);
	GateCall *call;
	Key key;
	int hold;

	if (PG_ARGISNULL(GATE_ARG_VALUE))
		PG_RETURN_NULL();
	if (PG_NARGS() <= GATE_ARG_SCANNED_INDEX)
		return value;

	call = call_of(fcinfo->flinfo);
	if (call->unasked_run > 0)
	{
		call->unasked_run--;
		count_keys(call, 1, 0, 0);
		return value;
	}
	if (!settings_gate_is_on() || !ActiveSnapshotSet())
		return value;

	hold = cache_hold();
	if (unlikely(!gate_filter_is_current(&call->filter)))
		open_call(call);
	if (call->def == NULL)
		count_keys(call, 1, 0, 0);
	else
	{
		call->is_repetition = call->filter.scope.partitions != NULL &&
							  is_counted_already(call, value);
		set_other_columns(call, &key, fcinfo);
		if (call->is_array)
		{
			ArrayType *rest =
				remove_lacking(call, &key, DatumGetArrayTypeP(value));

			value = PointerGetDatum(rest);
			fcinfo->isnull = rest == NULL;
		}
		else
			fcinfo->isnull = filter_lacks(call, &key, value);
	}
	cache_release(hold);
	return fcinfo->isnull ? (Datum) 0 : value;
}
