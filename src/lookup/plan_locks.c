/*
 * plan_locks.c
 *		Locking a lookup's table when its statement is planned.
 *
 * A query resolves its tables' names and locks them before it takes its
 * snapshot, so it sees all of a migration that it had to wait for.  A function
 * is called after the snapshot.  So we find the lookups whose target is a
 * constant or the default, and do for their tables what the parser does for a
 * FROM clause.  The tables also go into the plan's range table, where the plan
 * cache finds them: it locks them before each execution, and plans again if one
 * has changed.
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
#include "common/keywords.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "parser/scanner.h"
#include "storage/lmgr.h"
#include "tcop/pquery.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "lookup/parallel_safety.h"
#include "lookup/plan_locks.h"
#include "lookup/target.h"

#define NOT_A_LOOKUP (-2)
#define NO_TARGET_ARGUMENT (-1)

/* What the lookups in one statement need of its plan */
typedef struct PlanLocks
{
	List *tables; /* OIDs */
	bool parallel_safe;
} PlanLocks;

typedef struct Search
{
	const char *source; /* the statement's text, or NULL */
	bool record_default;
	PlanLocks locks;
} Search;

static planner_hook_type next_planner;

/* The C functions that read a target's rows or filter under the snapshot */
static bool
is_lookup_symbol(const char *symbol)
{
	static const char *const prefixes[] = {"username_maybe_taken",
										   "username_suggest",
										   "username_bloom_might_contain"};

	for (size_t i = 0; i < lengthof(prefixes); i++)
	{
		if (strncmp(symbol, prefixes[i], strlen(prefixes[i])) == 0)
			return true;
	}
	return false;
}

/* The position of a function's "target" parameter, or one of the two above */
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
			   proc->proargtypes.values[position] != REGCLASSOID)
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

/* True at the start of '...', E'...' or $$...$$ */
static bool
starts_string(const char *text)
{
	return text[0] == '\'' ||
		   (pg_ascii_toupper(text[0]) == 'E' && text[1] == '\'') ||
		   (text[0] == '$' && text[1] == '$');
}

/*
 * The name that a regclass constant was written as.  NULL if it was written as
 * a number, or comes from a view or the like, which refers to an OID for good.
 */
static RangeVar *
literal_name(const Const *constant, const char *source)
{
	core_yy_extra_type extra;
	core_yyscan_t scanner;
	core_YYSTYPE token;
	YYLTYPE location;
	List *names;

	if (source == NULL || constant->location < 0 ||
		strnlen(source, constant->location + 1) <=
			(size_t) constant->location ||
		!starts_string(source + constant->location))
		return NULL;

	scanner = scanner_init(source + constant->location, &extra, &ScanKeywords,
						   ScanKeywordTokens);
	extra.escape_string_warning = false;

	(void) core_yylex(&token, &location, scanner);
	scanner_finish(scanner);

	if (strspn(token.str, "0123456789-") == strlen(token.str) ||
		!SplitIdentifierString(token.str, '.', &names))
		return NULL;
	for (int i = 0; i < list_length(names); i++)
		lfirst(list_nth_cell(names, i)) = makeString(list_nth(names, i));
	return makeRangeVarFromNameList(names);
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
 * The parser resolved the constant without a lock, so its name is resolved
 * again until it holds still, as in RangeVarGetRelidExtended.
 */
static Oid
lock_table(Const *constant, const char *source)
{
	const RangeVar *name =
		constant != NULL ? literal_name(constant, source) : NULL;
	Oid locked = InvalidOid;

	for (;;)
	{
		Oid table;

		CHECK_FOR_INTERRUPTS();
		if (name != NULL)
			constant->constvalue =
				ObjectIdGetDatum(RangeVarGetRelid(name, NoLock, false));
		table = constant != NULL
					? table_of(DatumGetObjectId(constant->constvalue))
					: target_default_table();
		if (table == locked)
			return table;

		if (OidIsValid(locked))
			UnlockRelationOid(locked, AccessShareLock);
		if (OidIsValid(table))
			LockRelationOid(table, AccessShareLock);
		locked = table;
	}
}

static void
lock_for_call(Search *search, Node *target)
{
	PlanLocks *locks = &search->locks;
	bool is_default = target == NULL ||
					  (IsA(target, Const) && ((Const *) target)->constisnull);
	Oid table = is_default ? lock_table(NULL, NULL)
				: IsA(target, Const)
					? lock_table((Const *) target, search->source)
					: InvalidOid;

	locks->parallel_safe &= OidIsValid(table) && parallel_is_safe_for(table);
	if (!OidIsValid(table) || (is_default && !search->record_default))
		return;

	/* A lookup reads every inheritance child, but only some partitions. */
	locks->tables = list_concat_unique_oid(
		locks->tables,
		get_rel_relkind(table) == RELKIND_RELATION && has_subclass(table)
			? find_all_inheritors(table, AccessShareLock, NULL)
			: list_make1_oid(table));
}

static bool
find_lookups(Node *node, void *search)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_lookups, search, 0);
	if (IsA(node, FuncExpr))
	{
		int position = target_position(((FuncExpr *) node)->funcid);

		if (position != NOT_A_LOOKUP)
			lock_for_call(search, argument_at((FuncExpr *) node, position));
	}
	return expression_tree_walker(node, find_lookups, search);
}

/*
 * Locks the tables of the query's lookups, before it is planned.  A constant
 * whose name has passed to another relation is changed in place.
 */
static PlanLocks
lock_lookup_tables(Query *query, const char *source)
{
	/*
	 * PL/pgSQL evaluates an expression several times faster if its plan has no
	 * table.  The default has no name to resolve, so snapshot_check.c is
	 * enough.
	 */
	bool may_be_simple_expression =
		ActivePortal != NULL && query->rtable == NIL && !query->hasSubLinks;
	Search search = {source, !may_be_simple_expression, {NIL, true}};

	find_lookups((Node *) query, &search);
	return search.locks;
}

/* Makes a cached plan lock the tables, and depend on them. */
static void
add_to_plan(const PlanLocks *locks, PlannedStmt *plan)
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
}

static PlannedStmt *
plan_statement(Query *query, const char *source, int options,
			   ParamListInfo params)
{
	PlanLocks locks = lock_lookup_tables(query, source);
	PlannedStmt *plan;

	if (!locks.parallel_safe)
		options &= ~CURSOR_OPT_PARALLEL_OK;
	plan = next_planner(query, source, options, params);
	add_to_plan(&locks, plan);
	return plan;
}

/* Installs the planner hook.  It needs no shared memory. */
void
plan_locks_init(void)
{
	next_planner = planner_hook != NULL ? planner_hook : standard_planner;
	planner_hook = plan_statement;
}
