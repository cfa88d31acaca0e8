/*
 * when_clause.c
 *		A fast path for the WHEN clauses of our triggers.
 *
 * PostgreSQL parses, plans and compiles a WHEN clause anew for each statement,
 * which costs a single-row INSERT a tenth of its speed.  It keeps the result in
 * the statement's ResultRelInfo, and skips that work if it finds one there.  So
 * when the executor starts, we put an equivalent ExprState in that place.
 *
 * An INSERT into a partitioned table makes a partition's ResultRelInfo only
 * when it routes a row there, and no hook runs between that and the clause.  So
 * we route the first row just before the executor does, which then finds the
 * partition ready.  That serves the usual INSERT, of one row.
 *
 * This is only an optimization.  PostgreSQL still decides whether and when the
 * clause is run.  Where the hook does not reach, as in COPY, further partitions
 * and logical apply, the clause calls the SQL function feed(), which adds the
 * same keys.
 */
#include "postgres.h"

#include "executor/execPartition.h"
#include "executor/executor.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "base/backend_cache.h"
#include "metadata/unique_def.h"
#include "write/add_row.h"
#include "write/when_clause.h"

/* A statement that opens more may write to few of them. */
#define MAX_PARTITIONS_OPENED 8

/* What a WHEN clause does */
typedef struct KnownClause
{
	const char *text;
	bool is_filters;
	Oid unique_index; /* the one that it keeps unique, if any */
} KnownClause;

UniqueClauseCompiler when_clause_compile_unique;

/* The INSERT that was last made to route its first row early */
static struct
{
	ModifyTableState *insert;
	PlanState *source;
} early_routing;

/* A CacheLoader for a list that is empty at first */
static void *
load_known_clauses(Oid unused1, Oid unused2, List **relations)
{
	return palloc0(sizeof(List *));
}

/*
 * Tells whether a clause is one of ours, without parsing the same text again.
 * All the copies of a trigger have the same, so partitions need no cache
 * entries.
 */
static KnownClause
identify_clause(const Trigger *trigger)
{
	List **known = cache_fetch(load_known_clauses, InvalidOid, InvalidOid);
	KnownClause clause;
	MemoryContext caller;
	ListCell *cell;

	foreach (cell, *known)
	{
		if (strcmp(((KnownClause *) lfirst(cell))->text, trigger->tgqual) == 0)
			return *(KnownClause *) lfirst(cell);
	}
	clause.is_filters = trigger_def_is_intact(trigger);
	clause.unique_index = unique_def_index(trigger);

	/* Reading the catalog may have discarded the list. */
	known = cache_fetch(load_known_clauses, InvalidOid, InvalidOid);
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(known));
	clause.text = pstrdup(trigger->tgqual);
	*known = lappend(*known,
					 memcpy(palloc(sizeof(clause)), &clause, sizeof(clause)));
	MemoryContextSwitchTo(caller);
	return clause;
}

/* A cheap test, so that the clauses of unrelated triggers are not parsed */
static bool
looks_like_own(const Trigger *trigger)
{
	return trigger->tgqual != NULL &&
		   trigger_def_fires_after_every_row(trigger) &&
		   (trigger_name_has_prefix(trigger->tgname) ||
			OidIsValid(trigger->tgconstraint));
}

/*
 * Adds the row, and returns false so that no trigger event is queued.  NEW is
 * the outer tuple; see TriggerEnabled() in PostgreSQL's trigger.c.
 */
static Datum
run_own_clause(ExprState *state, ExprContext *context, bool *isnull)
{
	add_row_from_slot(state->evalfunc_private, context->ecxt_outertuple, NULL);
	*isnull = false;
	return BoolGetDatum(false);
}

/* The same for a statement that can only insert */
static Datum
run_own_clause_on_insert(ExprState *state, ExprContext *context, bool *isnull)
{
	add_row_inserted(state->evalfunc_private, context->ecxt_outertuple,
					 context->ecxt_estate->es_output_cid, NULL);
	*isnull = false;
	return BoolGetDatum(false);
}

/* Makes an ExprState, in "context", that calls one of those two. */
static ExprState *
compile_own_clause(MemoryContext context, bool only_inserts)
{
	ExprState *state = MemoryContextAllocZero(context, sizeof(ExprState));

	NodeSetTag(state, T_ExprState);
	state->flags = EEO_FLAG_IS_QUAL;
	state->evalfunc = only_inserts ? run_own_clause_on_insert : run_own_clause;
	state->evalfunc_private = add_row_create_state(context);
	return state;
}

/* Puts the fast path in the place of each filter's clause on one table. */
static void
install_on(ResultRelInfo *target, EState *executor, bool only_inserts)
{
	const TriggerDesc *triggers = target->ri_TrigDesc;

	if (triggers == NULL ||
		target->ri_RelationDesc->rd_rel->relkind != RELKIND_RELATION)
		return;
	for (int i = 0; i < triggers->numtriggers; i++)
	{
		const Trigger *trigger = &triggers->triggers[i];
		KnownClause clause;

		if (!looks_like_own(trigger))
			continue;
		clause = identify_clause(trigger);
		if (clause.is_filters)
			target->ri_TrigWhenExprs[i] =
				compile_own_clause(executor->es_query_cxt, only_inserts);
		else if (OidIsValid(clause.unique_index))
			target->ri_TrigWhenExprs[i] = when_clause_compile_unique(
				clause.unique_index, executor->es_query_cxt, only_inserts);
	}
}

/*
 * Stands in for the first call of the node that supplies an INSERT's rows.
 * Routing is the next thing that the executor does with the row, so any error
 * is the one that it would have raised.
 */
static TupleTableSlot *
fetch_and_route_first_row(PlanState *source)
{
	/* Another INSERT may have started since, as in a statement's trigger. */
	ModifyTableState *insert =
		early_routing.source == source ? early_routing.insert : NULL;
	TupleTableSlot *row;
	ResultRelInfo *partition;

	ExecSetExecProcNode(source, source->ExecProcNodeReal);
	row = source->ExecProcNode(source);
	if (insert == NULL || TupIsNull(row))
		return row;
	partition = ExecFindPartition(insert, insert->rootResultRelInfo,
								  insert->mt_partition_tuple_routing, row,
								  source->state);
	install_on(partition, source->state,
			   ((ModifyTable *) insert->ps.plan)->onConflictAction !=
				   ONCONFLICT_UPDATE);
	return row;
}

/* True for an INSERT into a partitioned table that seems to have a filter */
static bool
routes_to_filter(const PlanState *top)
{
	const ModifyTableState *insert = (const ModifyTableState *) top;
	const TriggerDesc *triggers;

	if (!IsA(top, ModifyTableState) || insert->operation != CMD_INSERT ||
		insert->mt_partition_tuple_routing == NULL)
		return false;
	triggers = insert->rootResultRelInfo->ri_TrigDesc;
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		if (looks_like_own(&triggers->triggers[i]))
			return true;
	}
	return false;
}

/* Puts the fast path in a statement whose executor has just been started. */
void
when_clause_install(EState *executor)
{
	List *targets = executor->es_opened_result_relations;
	ListCell *cell;

	foreach (cell, targets)
	{
		ResultRelInfo *target = lfirst(cell);

		if (!target->ri_RelationDesc->rd_rel->relispartition ||
			list_length(targets) <= MAX_PARTITIONS_OPENED)
			install_on(target, executor, false);
	}
}

/* The same for the partition of an INSERT's first row, once that is known */
void
when_clause_await_partition(PlanState *top)
{
	if (!routes_to_filter(top))
		return;
	early_routing.insert = (ModifyTableState *) top;
	early_routing.source = outerPlanState(top);
	early_routing.source->ExecProcNode = fetch_and_route_first_row;
}
