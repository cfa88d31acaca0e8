/*
 * when_clause.c
 *		A fast path for the WHEN clause of a filter's trigger.
 *
 * PostgreSQL parses, plans and compiles a WHEN clause anew for each statement,
 * which costs a single-row INSERT a tenth of its speed.  It keeps the result in
 * the statement's ResultRelInfo, and skips that work if it finds one there.  So
 * when the executor starts, we put an equivalent ExprState in that place.
 *
 * This is only an optimization.  PostgreSQL still decides whether and when the
 * clause is run.  Where the hook does not reach, as in COPY, partitions and
 * logical apply, the clause calls the SQL function feed(), which adds the same
 * keys.
 */
#include "postgres.h"

#include "executor/executor.h"

#include "base/backend_cache.h"
#include "metadata/registration.h"
#include "metadata/trigger_def.h"
#include "write/add_row.h"
#include "write/when_clause.h"

/* A CacheLoader that returns NULL unless this is an intact filter trigger */
static void *
load_own_trigger(Oid table, Oid trigger, List **relations)
{
	Registration *registration =
		registration_find(registration_list(table), trigger);

	*relations = list_make1_oid(table);
	return registration != NULL && registration->feeds_every_row ? registration
																 : NULL;
}

/*
 * True if the fast path can replace this trigger's WHEN clause.  The cheap
 * tests come first, so that unrelated triggers get no cache entry.  Partitions'
 * triggers are excluded, since a statement may open thousands of them to write
 * one row.
 */
static bool
has_own_clause(Relation table, const Trigger *trigger)
{
	return trigger->tgqual != NULL &&
		   trigger_def_fires_after_every_row(trigger) && !trigger->tgisclone &&
		   table->rd_rel->relkind == RELKIND_RELATION &&
		   trigger_name_has_prefix(trigger->tgname) &&
		   cache_fetch(load_own_trigger, RelationGetRelid(table),
					   trigger->tgoid) != NULL;
}

/*
 * Adds the row, and returns false so that no trigger event is queued.  NEW is
 * the outer tuple; see TriggerEnabled() in PostgreSQL's trigger.c.
 */
static Datum
run_own_clause(ExprState *state, ExprContext *context, bool *isnull)
{
	add_row_from_slot(state->evalfunc_private, context->ecxt_outertuple);
	*isnull = false;
	return BoolGetDatum(false);
}

/* Makes an ExprState, in "context", that calls run_own_clause(). */
static ExprState *
compile_own_clause(MemoryContext context)
{
	ExprState *state = MemoryContextAllocZero(context, sizeof(ExprState));

	NodeSetTag(state, T_ExprState);
	state->flags = EEO_FLAG_IS_QUAL;
	state->evalfunc = run_own_clause;
	state->evalfunc_private = add_row_create_state(context);
	return state;
}

/* Puts the fast path in a statement whose executor has just been started. */
void
when_clause_install(EState *executor)
{
	ListCell *cell;

	foreach (cell, executor->es_opened_result_relations)
	{
		ResultRelInfo *target = lfirst(cell);
		const TriggerDesc *triggers = target->ri_TrigDesc;

		for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
		{
			if (has_own_clause(target->ri_RelationDesc, &triggers->triggers[i]))
				target->ri_TrigWhenExprs[i] =
					compile_own_clause(executor->es_query_cxt);
		}
	}
}
