/*
 * located_scan.c
 *		The plan node that searches only the partitions that may hold a key.
 *
 * It stands in for an Append of index scans, and returns the same rows in the
 * same order.  A partition is locked and opened only if it is to be searched.
 * Without a usable filter that is every partition, so a cached plan does not
 * depend on the filter's state.
 */
#include "postgres.h"

#include "access/parallel.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "filter/partition_locate.h"
#include "scan/gate_report.h"
#include "scan/leaf_reader.h"
#include "scan/located_scan.h"
#include "scan/snapshot_renew.h"
#include "scan/visits.h"

typedef struct LocatedScan
{
	CustomScanState node;
	Oid index;
	LocatedScanKind kind;
	bool may_renew_snapshot;

	/* For each key column */
	int column_count;
	ExprState *values[INDEX_MAX_KEYS]; /* NULL for IS NULL */
	bool is_varlena[INDEX_MAX_KEYS];
	ScanKey keys;

	/* What was worked out for the present values, in "context" */
	ExprContext *context;
	Sought sought;
	bool is_chosen;
	uint64 renewals; /* snapshot_renewals when it was */
	Visits visits;
	VisitChooser chooser;

	bool is_started;
	int next_visit;
	LeafReader *reader; /* of the visit that is under way, or NULL */
	ExprState *recheck; /* the conditions, for a reader that has no index */

	/* A scan that is started again keeps its readers open. */
	LeafReader single_reader;
	HTAB *kept_readers;

	/* For EXPLAIN */
	int64 keys_asked;
	int64 keys_lacking;
	int64 partitions_searched;
	const char *objection;
} LocatedScan;

static inline CustomScan *
plan_of(const LocatedScan *scan)
{
	return (CustomScan *) scan->node.ss.ps.plan;
}

static inline const IndexDef *
def_of(const LocatedScan *scan)
{
	return scan->chooser.filter.scope.cached->def;
}

/* Compiles a condition's value, and makes a scan key that lacks only that. */
static void
prepare_condition(LocatedScan *scan, int column, Node *condition)
{
	const KeyColumn *key_column = &def_of(scan)->key_columns[column];
	AttrNumber number = (AttrNumber) (column + 1);
	bool is_array = IsA(condition, ScalarArrayOpExpr);
	const OpExpr *equality = (OpExpr *) condition;
	const ScalarArrayOpExpr *any = (ScalarArrayOpExpr *) condition;
	Oid left_type;
	Oid type = key_column->operand_type;
	Oid opno;

	if (IsA(condition, NullTest))
	{
		ScanKeyEntryInitialize(&scan->keys[column], SK_ISNULL | SK_SEARCHNULL,
							   number, InvalidStrategy, InvalidOid, InvalidOid,
							   InvalidOid, 0);
		return;
	}

	opno = is_array ? any->opno : equality->opno;
	if (opno != key_column->equality)
		op_input_types(opno, &left_type, &type);
	ScanKeyEntryInitialize(&scan->keys[column], is_array ? SK_SEARCHARRAY : 0,
						   number, BTEqualStrategyNumber, type,
						   key_column->collation,
						   is_array ? any->opfuncid : equality->opfuncid, 0);
	scan->values[column] = ExecInitExpr(
		lsecond(is_array ? any->args : equality->args), &scan->node.ss.ps);
	scan->is_varlena[column] =
		is_array || def_of(scan)->layout.columns[column].length == -1;
	scan->sought.types[column] = type;
	if (is_array)
		scan->sought.array_column = column;
}

/* Computes the values.  Returns false if one is NULL, which no key equals. */
static bool
evaluate(LocatedScan *scan)
{
	Key *key = &scan->sought.key;
	bool has_null = false;

	for (int i = 0; i < scan->column_count; i++)
	{
		key->isnull[i] = true;
		if (scan->values[i] == NULL)
			continue;
		key->values[i] =
			ExecEvalExpr(scan->values[i], scan->context, &key->isnull[i]);
		has_null |= key->isnull[i];
		if (!key->isnull[i] && scan->is_varlena[i])
			key->values[i] = PointerGetDatum(PG_DETOAST_DATUM(key->values[i]));
		if (!key->isnull[i])
			scan->keys[i].sk_argument = key->values[i];
	}
	return !has_null;
}

static inline void
prepare_chooser(LocatedScan *scan)
{
	visits_prepare(&scan->chooser, scan->index,
				   scan->node.ss.ps.state->es_query_cxt);
}

static void
choose_visits(LocatedScan *scan, VisitsMode mode)
{
	prepare_chooser(scan);
	scan->visits = visits_choose(&scan->chooser, &scan->sought, mode);
}

/* Notes what a run that is not as fast as it could be has to say for itself. */
static void
note_objection(LocatedScan *scan)
{
	if (scan->node.ss.ps.state->es_instrument != 0 && scan->objection == NULL)
		scan->objection =
			scan->chooser.objection != NULL
				? scan->chooser.objection
				: partition_locate_objection(&scan->chooser.filter.scope);

	/* A hash join may now be much faster, so have the next run planned anew. */
	if (scan->kind == LOCATE_IN_JOIN && !scan->chooser.partitions.narrowed &&
		(scan->chooser.objection != NULL ||
		 !partition_locate_is_available(&scan->chooser.filter.scope)))
	{
		ResetPlanCache();
		scan->kind = LOCATE_AT_EACH_SCAN;
	}
}

/* Computes the key, and locks the partitions that may hold it. */
static void
choose(LocatedScan *scan)
{
	MemoryContext caller;

	ResetExprContext(scan->context);
	caller = MemoryContextSwitchTo(scan->context->ecxt_per_tuple_memory);
	scan->visits = (Visits){0};
	if (evaluate(scan))
	{
		int hold = cache_hold();

		choose_visits(scan, scan->may_renew_snapshot && !IsInParallelMode()
								? VISITS_CHECK_SNAPSHOT
								: VISITS_PLAIN);
		if (unlikely(scan->visits.snapshot_is_stale))
		{
			/* Do as plain SQL does: all the locks, and then the snapshot. */
			choose_visits(scan, VISITS_WITHOUT_FILTER);
			snapshot_renew(scan->node.ss.ps.state->es_snapshot);
			scan->may_renew_snapshot = false;
			choose_visits(scan, VISITS_PLAIN);
		}
		if (scan->visits.keys > 0)
			note_objection(scan);
		cache_release(hold);
	}
	MemoryContextSwitchTo(caller);
	scan->is_chosen = true;
	scan->renewals = snapshot_renewals;
}

static void
begin_scan(CustomScanState *node, EState *executor, int flags)
{
	LocatedScan *scan = (LocatedScan *) node;
	const CustomScan *plan = plan_of(scan);
	int hold = cache_hold();

	scan->index = linitial_oid(plan->custom_private);
	scan->kind = (LocatedScanKind) lsecond_oid(plan->custom_private);
	scan->may_renew_snapshot =
		(scan->kind == LOCATE_AT_START || scan->kind == LOCATE_AT_FIRST_ROW) &&
		snapshot_is_renewable(executor);
	scan->context = CreateExprContext(executor);
	scan->column_count = list_length(plan->custom_exprs);
	scan->keys = palloc(scan->column_count * sizeof(ScanKeyData));
	scan->sought.array_column = NO_ARRAY;

	prepare_chooser(scan);
	for (int i = 0; i < scan->column_count; i++)
		prepare_condition(scan, i, list_nth(plan->custom_exprs, i));
	cache_release(hold);

	/* Any new snapshot must be taken before other nodes read their rows. */
	if (scan->kind == LOCATE_AT_START && scan->may_renew_snapshot &&
		(flags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
		choose(scan);
}

static void
start_scan(LocatedScan *scan)
{
	/* The filter must have been asked after the snapshot was taken. */
	if (!scan->is_chosen || scan->renewals != snapshot_renewals)
		choose(scan);
	scan->may_renew_snapshot = false;
	scan->is_started = true;
	scan->next_visit = 0;
	scan->keys_asked += scan->visits.keys_asked;
	scan->keys_lacking += scan->visits.keys_lacking;
	/* A parallel worker repeats its leader's keys. */
	if (scan->visits.keys_asked > 0 && !IsParallelWorker())
		filter_count(&scan->visits.filter, scan->visits.keys_asked,
					 scan->visits.keys_lacking, 0);
}

static LeafReader *
open_reader(LocatedScan *scan, Oid table)
{
	LeafReader *reader = &scan->single_reader;
	bool is_open = false;

	if (scan->kept_readers != NULL)
		reader = hash_search(scan->kept_readers, &table, HASH_ENTER, &is_open);
	if (!is_open)
		leaf_reader_open(reader, scan->node.ss.ss_currentRelation, table);
	return reader;
}

/* Makes an array of the visit's elements the scan key's value. */
static void
set_array(LocatedScan *scan, const Visit *visit)
{
	int column = scan->sought.array_column;
	Datum whole = scan->sought.key.values[column];
	Datum *argument = &scan->keys[column].sk_argument;
	Oid type = ARR_ELEMTYPE((ArrayType *) DatumGetPointer(whole));
	MemoryContext caller;
	int16 length;
	bool by_value;
	char alignment;

	if (*argument != whole)
		pfree(DatumGetPointer(*argument));
	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	caller = MemoryContextSwitchTo(scan->context->ecxt_per_tuple_memory);
	*argument =
		PointerGetDatum(construct_array(visit->elements, visit->element_count,
										type, length, by_value, alignment));
	MemoryContextSwitchTo(caller);
}

static void
begin_visit(LocatedScan *scan, const Visit *visit)
{
	PlanState *node = &scan->node.ss.ps;

	if (scan->sought.array_column != NO_ARRAY)
		set_array(scan, visit);
	if (!OidIsValid(visit->index) && scan->recheck == NULL)
		scan->recheck = ExecInitQual(plan_of(scan)->custom_exprs, node);
	scan->reader = open_reader(scan, visit->table);
	leaf_reader_start(scan->reader, visit->index, node->state->es_snapshot,
					  scan->keys, scan->column_count);
	scan->partitions_searched++;
}

static void
end_visit(LocatedScan *scan)
{
	if (scan->reader == &scan->single_reader)
		leaf_reader_close(scan->reader);
	scan->reader = NULL;
}

/*
 * Stores the reader's row in the scan's slot, and returns true if it matches.
 */
static bool
store_row(LocatedScan *scan)
{
	ExprContext *row = scan->node.ss.ps.ps_ExprContext;
	MemoryContext caller = MemoryContextSwitchTo(row->ecxt_per_tuple_memory);

	row->ecxt_scantuple = scan->node.ss.ss_ScanTupleSlot;
	leaf_reader_store(scan->reader, plan_of(scan)->custom_scan_tlist,
					  row->ecxt_scantuple);
	MemoryContextSwitchTo(caller);
	if (scan->reader->index != NULL || ExecQual(scan->recheck, row))
		return true;
	ResetExprContext(row);
	return false;
}

static TupleTableSlot *
next_row(ScanState *node)
{
	LocatedScan *scan = (LocatedScan *) node;

	if (!scan->is_started)
		start_scan(scan);
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		if (scan->reader == NULL)
		{
			if (scan->next_visit == scan->visits.count)
				return ExecClearTuple(node->ss_ScanTupleSlot);
			begin_visit(scan, &scan->visits.visits[scan->next_visit++]);
		}
		if (!leaf_reader_next(scan->reader))
			end_visit(scan);
		else if (store_row(scan))
			return node->ss_ScanTupleSlot;
	}
}

static bool
recheck_row(ScanState *node, TupleTableSlot *row)
{
	elog(ERROR, "a located scan's rows cannot be locked or changed");
}

static TupleTableSlot *
exec_scan(CustomScanState *node)
{
	return ExecScan(&node->ss, next_row, recheck_row);
}

static void
rescan(CustomScanState *node)
{
	LocatedScan *scan = (LocatedScan *) node;

	ExecScanReScan(&node->ss);
	end_visit(scan);
	if (scan->partitions_searched > 0 && scan->kept_readers == NULL)
		scan->kept_readers =
			hash_create("username_bloom partitions", 16,
						&(HASHCTL){.keysize = sizeof(Oid),
								   .entrysize = sizeof(LeafReader),
								   .hcxt = node->ss.ps.state->es_query_cxt},
						HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	scan->is_chosen &= scan->kind == LOCATE_AT_START;
	scan->is_started = false;
}

static void
end_scan(CustomScanState *node)
{
	LocatedScan *scan = (LocatedScan *) node;
	HASH_SEQ_STATUS readers;
	LeafReader *reader;

	end_visit(scan);
	if (scan->kept_readers == NULL)
		return;
	hash_seq_init(&readers, scan->kept_readers);
	while ((reader = hash_seq_search(&readers)) != NULL)
		leaf_reader_close(reader);
}

static void
explain_scan(CustomScanState *node, List *ancestors, ExplainState *explain)
{
	const LocatedScan *scan = (LocatedScan *) node;
	List *context = set_deparse_context_plan(explain->deparse_cxt,
											 node->ss.ps.plan, ancestors);

	ExplainPropertyText("Index Name", get_rel_name(scan->index), explain);
	ExplainPropertyText("Index Cond",
						deparse_expression((Node *) make_ands_explicit(
											   plan_of(scan)->custom_exprs),
										   context, explain->verbose, false),
						explain);
	ExplainPropertyInteger("Partitions", NULL,
						   lthird_oid(plan_of(scan)->custom_private), explain);
	if (!explain->analyze)
		return;
	ExplainPropertyInteger("Partitions Searched", NULL,
						   scan->partitions_searched, explain);
	gate_report_explain(explain, scan->keys_asked, scan->keys_lacking,
						scan->objection);
}

static const CustomExecMethods exec_methods = {
	.CustomName = "Located Partitions",
	.BeginCustomScan = begin_scan,
	.ExecCustomScan = exec_scan,
	.EndCustomScan = end_scan,
	.ReScanCustomScan = rescan,
	.ExplainCustomScan = explain_scan,
};

static Node *
create_state(CustomScan *plan)
{
	LocatedScan *scan = palloc0(sizeof(LocatedScan));

	NodeSetTag(scan, T_CustomScanState);
	scan->node.methods = &exec_methods;
	return (Node *) scan;
}

const CustomScanMethods located_scan_methods = {
	.CustomName = "Located Partitions",
	.CreateCustomScanState = create_state,
};
