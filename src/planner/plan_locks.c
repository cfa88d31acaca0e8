/*
 * plan_locks.c
 *		Locking a lookup's table when its statement is planned.
 *
 * A query resolves its tables' names and locks them before it takes its
 * snapshot, so it sees all of a migration that it had to wait for.  A function
 * is called after the snapshot.  So we find the lookups whose target is a
 * constant, an array of constants or the default, and do for their tables what
 * the parser does for a FROM clause.  The tables also go into the plan's range
 * table, where the plan cache finds them: it locks them before each execution,
 * and plans again if one has changed.
 *
 * Errors about the target are left to the lookup itself, which may never run.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "tcop/pquery.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "key/expr_calls.h"
#include "lookup/target.h"
#include "planner/parallel_safety.h"
#include "planner/plan_locks.h"
#include "planner/target_literal.h"

#define NOT_A_LOOKUP (-2)
#define NO_TARGET_ARGUMENT (-1)

typedef struct Search
{
	const char *source; /* the statement's text, or NULL */
	bool record_default;
	PlanLocks locks;
} Search;

/* The C functions that read a target's rows or filter under the snapshot */
static bool
is_lookup_symbol(const char *symbol)
{
	static const char *const prefixes[] = {
		"username_maybe_taken", "username_taken_in", "username_suggest",
		"username_bloom_might_contain"};

	for (size_t i = 0; i < lengthof(prefixes); i++)
	{
		if (strncmp(symbol, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	}
	return false;
}

/*
 * The position of a function's "target" or "targets"; or else NOT_A_LOOKUP or
 * NO_TARGET_ARGUMENT
 */
static int
target_position(Oid function)
{
	int position = NOT_A_LOOKUP;
	Form_pg_proc proc;
	HeapTuple row;
	bool isnull;

	if (function < FirstNormalObjectId)
		return NOT_A_LOOKUP;
	row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for function %u", function);
	proc = (Form_pg_proc) GETSTRUCT(row);

	if (proc->prolang == ClanguageId &&
		is_lookup_symbol(TextDatumGetCString(
			SysCacheGetAttr(PROCOID, row, Anum_pg_proc_prosrc, &isnull))))
	{
		position = proc->pronargs - 1;
		while (position > NO_TARGET_ARGUMENT &&
			   proc->proargtypes.values[position] != REGCLASSOID &&
			   proc->proargtypes.values[position] != REGCLASSARRAYOID)
			position--;
	}
	ReleaseSysCache(row);
	return position;
}

/* The argument for a parameter, or NULL if it is left to its default */
static Node *
argument_at(const FuncExpr *call, int position)
{
	ListCell *cell;

	foreach (cell, call->args)
	{
		NamedArgExpr *named = lfirst(cell);

		if (!IsA(named, NamedArgExpr))
		{
			if (foreach_current_index(cell) == position)
				return lfirst(cell);
		}
		else if (named->argnumber == position)
			return (Node *) named->arg;
	}
	return NULL;
}

/* The table that a target stands for; InvalidOid if lookups refuse it */
static Oid
table_of(Oid relid)
{
	char kind = get_rel_relkind(relid);

	if (kind == RELKIND_INDEX || kind == RELKIND_PARTITIONED_INDEX)
	{
		relid = IndexGetRelation(relid, true);
		kind = get_rel_relkind(relid);
	}
	return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE
			   ? relid
			   : InvalidOid;
}

/*
 * Locks and returns the table of a constant target, or the default's for NULL.
 * The parser resolved the constant without a lock.  So its name, if known, is
 * resolved again into *relid until the result is the same, as in
 * RangeVarGetRelidExtended.
 */
static Oid
lock_table(Oid *relid, const RangeVar *name, bool missing_ok)
{
	Oid locked = InvalidOid;

	for (;;)
	{
		Oid table;

		CHECK_FOR_INTERRUPTS();
		if (name != NULL)
			*relid = RangeVarGetRelid(name, NoLock, missing_ok);
		table = relid != NULL ? table_of(*relid) : target_default_table();
		if (table == locked)
			return table;

		if (OidIsValid(locked))
			UnlockRelationOid(locked, AccessShareLock);
		if (OidIsValid(table))
			LockRelationOid(table, AccessShareLock);
		locked = table;
	}
}

/* Notes a locked table for the plan.  InvalidOid is a table that is unknown. */
static void
note_table(PlanLocks *locks, Oid table, bool record)
{
	locks->parallel_safe &=
		OidIsValid(table) && parallel_is_safe_for(table, locks->arguments);
	if (!OidIsValid(table) || !record)
		return;

	/* A lookup reads every inheritance child, but only some partitions. */
	locks->tables = list_concat_unique_oid(
		locks->tables,
		get_rel_relkind(table) == RELKIND_RELATION && has_subclass(table)
			? find_all_inheritors(table, AccessShareLock, NULL)
			: list_make1_oid(table));
}

/*
 * Locks one target's table, and returns the relation that now has its name.  A
 * name that the parser did not resolve, so that relid is invalid, may be
 * missing.
 */
static Oid
lock_target(PlanLocks *locks, Oid relid, const RangeVar *name)
{
	note_table(locks, lock_table(&relid, name, !OidIsValid(relid)), true);
	if (OidIsValid(relid))
		locks->targets = list_append_unique_oid(locks->targets, relid);
	return relid;
}

/* Locks the tables of a regclass[] constant, and updates its OIDs. */
static void
lock_array_constant(Search *search, Const *constant)
{
	ArrayType *array = DatumGetArrayTypePCopy(constant->constvalue);
	int count = ArrayGetNItems(ARR_NDIM(array), ARR_DIMS(array));
	Oid *relids = (Oid *) ARR_DATA_PTR(array);
	List *names = literal_names(constant, search->source);

	/* The lookup refuses such an array. */
	if (array_contains_nulls(array))
		return;
	for (int i = 0; i < count; i++)
		relids[i] = lock_target(&search->locks, relids[i],
								list_length(names) == count ? list_nth(names, i)
															: NULL);
	constant->constvalue = PointerGetDatum(array);
}

/* Locks the tables of a constant's targets. */
static void
lock_constant(Search *search, Const *constant)
{
	Oid type = constant->constisnull ? InvalidOid : constant->consttype;
	ListCell *cell;

	if (type == REGCLASSOID)
		constant->constvalue = ObjectIdGetDatum(
			lock_target(&search->locks, DatumGetObjectId(constant->constvalue),
						literal_name(constant, search->source)));
	else if (type == REGCLASSARRAYOID)
		lock_array_constant(search, constant);
	else if (type == TEXTOID || type == TEXTARRAYOID)
	{
		foreach (cell, text_constant_names(constant))
			lock_target(&search->locks, InvalidOid, lfirst(cell));
	}
	else
		note_table(&search->locks, InvalidOid, false);
}

/*
 * Locks the tables of the constants in a target or an array of targets.  An
 * ARRAY[...] of bare strings is a text[] that is cast when the lookup runs.
 */
static void
lock_argument(Search *search, Node *argument)
{
	ListCell *cell;

	check_stack_depth();
	if (IsA(argument, Const))
		lock_constant(search, (Const *) argument);
	else if (IsA(argument, ArrayExpr))
	{
		foreach (cell, ((ArrayExpr *) argument)->elements)
			lock_argument(search, lfirst(cell));
	}
	else if (IsA(argument, ArrayCoerceExpr))
		lock_argument(search, (Node *) ((ArrayCoerceExpr *) argument)->arg);
	else
		note_table(&search->locks, InvalidOid, false);
}

static void
lock_for_call(Search *search, Node *target)
{
	if (target == NULL ||
		(IsA(target, Const) && ((Const *) target)->constisnull &&
		 exprType(target) == REGCLASSOID))
		note_table(&search->locks, lock_table(NULL, NULL, false),
				   search->record_default);
	else
		lock_argument(search, target);
}

static bool
find_lookups(Node *node, void *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_lookups, search,
								 QTW_EXAMINE_RTES_BEFORE);
	if (IsA(node, RangeTblEntry))
	{
		const RangeTblEntry *entry = (RangeTblEntry *) node;

		((Search *) search)->locks.readers +=
			entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW;
		return false;
	}
	if (IsA(node, FuncExpr))
	{
		Oid function = ((FuncExpr *) node)->funcid;
		int position = target_position(function);

		/* Its body may be inlined, and have several tables. */
		if (function >= FirstNormalObjectId && function_may_run_query(function))
			((Search *) search)->locks.readers += 2;
		if (position != NOT_A_LOOKUP)
		{
			((Search *) search)->locks.arguments = ((FuncExpr *) node)->args;
			lock_for_call(search, argument_at((FuncExpr *) node, position));
		}
	}
	return expression_tree_walker(node, find_lookups, search);
}

/*
 * Locks the tables of the query's lookups, before it is planned.  A constant
 * whose name has passed to another relation is changed in place.
 */
PlanLocks
plan_locks_take(Query *query, const char *source)
{
	/*
	 * PL/pgSQL evaluates an expression several times faster if its plan has no
	 * table.  The default has no name to resolve, so snapshot_check.c is
	 * enough.
	 */
	bool may_be_simple_expression =
		ActivePortal != NULL && query->rtable == NIL && !query->hasSubLinks;
	Search search = {
		source, !may_be_simple_expression, {.parallel_safe = true}};

	find_lookups((Node *) query, &search);
	return search.locks;
}

/* Makes a cached plan lock the tables, and depend on them. */
void
plan_locks_record(const PlanLocks *locks, PlannedStmt *plan)
{
	ListCell *cell;

	foreach (cell, locks->tables)
	{
		RangeTblEntry *entry = makeNode(RangeTblEntry);

		/* No plan node refers to it, and the lookup checks the privileges. */
		entry->rtekind = RTE_RELATION;
		entry->relid = lfirst_oid(cell);
		entry->relkind = get_rel_relkind(entry->relid);
		entry->rellockmode = AccessShareLock;
		entry->eref = makeAlias(get_rel_name(entry->relid), NIL);
		plan->rtable = lappend(plan->rtable, entry);
		plan->relationOids = lappend_oid(plan->relationOids, entry->relid);
	}

	/* The planner does this for a regclass constant, but not for an array. */
	plan->relationOids = list_concat(plan->relationOids, locks->targets);
}
