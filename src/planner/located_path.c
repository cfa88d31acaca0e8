/*
 * located_path.c
 *		Planning a search of only the partitions that may hold a key.
 *
 * To plan, lock and start a scan costs more for each partition than to search
 * it.  So if the key is a constant or a parameter, we keep the planner from
 * expanding the partitioned table at all, and give it one path for the whole.
 *
 * A key that comes from other rows is known only after the statement has begun
 * to read, and by then it is too late to wait for a partition's lock.  The
 * table is then expanded, for the sake of those locks, and our path takes the
 * place of the Append.
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"

#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"

#include "base/backend_cache.h"
#include "filter/partition_locate.h"
#include "key/expr_calls.h"
#include "planner/gate_plan.h"
#include "planner/key_conditions.h"
#include "planner/key_rows.h"
#include "planner/located_path.h"
#include "scan/gate_filter.h"
#include "scan/located_scan.h"

/* With more rows for a key in one partition, other plans may be better. */
#define MAX_ROWS_PER_KEY 100

/* How many partitions we reckon to search for a key that exists */
#define SEARCHES_PER_KEY 1.2

/* A way to scan a partitioned table */
typedef struct Located
{
	PlannerInfo *root;
	Index varno;
	Oid index;
	LocatedScanKind kind;
	List *conditions;
	int partitions;
	double tuples;
	double rows; /* that match the conditions */
	double keys;
} Located;

/* True if the table is partitioned, and the query merely reads all of it. */
static bool
is_plain_read(PlannerInfo *root, const RelOptInfo *rel)
{
	const RangeTblEntry *entry = root->simple_rte_array[rel->relid];

	return entry->relkind == RELKIND_PARTITIONED_TABLE && entry->inh &&
		   entry->rellockmode == AccessShareLock &&
		   entry->securityQuals == NIL && entry->tablesample == NULL &&
		   root->rowMarks == NIL;
}

/* True if PostgreSQL may prune by these columns, beyond the index's key. */
static bool
may_prune(const PartitionMap *map, const Bitmapset *restricted)
{
	for (int i = -1; (i = bms_next_member(map->pruning_columns, i)) >= 0;)
	{
		if (bms_is_member(i - FirstLowInvalidHeapAttributeNumber, restricted))
			return true;
	}
	return false;
}

/*
 * The columns that the table's own clauses read, as pull_varattnos() has them
 */
static Bitmapset *
restricted_columns(const RelOptInfo *rel)
{
	Bitmapset *columns = NULL;

	pull_varattnos(
		(Node *) extract_actual_clauses(rel->baserestrictinfo, false),
		rel->relid, &columns);
	return columns;
}

/* False if PostgreSQL prunes by the key, and no locator could do better. */
static bool
is_worth_locating(CachedFilter *cached)
{
	return partition_fetch(cached->def->table, cached->def->index)->pruner ==
			   NULL ||
		   (verdict_bits_are_complete(&(VerdictScope){.cached = cached}) &&
			filter_has_locator(&cached->filter));
}

/*
 * Looks for a filter whose key the clauses fix.  "restricted" are the columns
 * that the query compares with anything but another table's.
 */
static CachedFilter *
find_way(PlannerInfo *root, RelOptInfo *rel, List *clauses,
		 const Bitmapset *restricted, Located *way)
{
	ListCell *cell;

	foreach (cell, gate_plan_filters(root->simple_rte_array[rel->relid]->relid))
	{
		CachedFilter *cached = lfirst(cell);
		const IndexDef *def = cached->def;
		const PartitionMap *map;
		List *conditions;
		double rows;
		double total_rows;

		if (!def->valid || def->unsupported != NULL ||
			cached->eligibility->tree->incomplete_reason != NULL ||
			(conditions =
				 key_conditions_match(root, rel->relid, def, clauses)) == NIL ||
			!is_worth_locating(cached))
			continue;
		if ((map = partition_map_fetch(def)) == NULL)
		{
			/* A partition is locked for now. */
			root->glob->transientPlan = true;
			continue;
		}
		if (map->has_foreign_table || may_prune(map, restricted))
			continue;

		/* A key that repeats in one partition is likely to be in the others. */
		rows = key_rows_in_partition(def, &map->largest, conditions);
		total_rows = rows < 2 ? rows : rows * map->leaf_count;

		/* An Append can be ordered, and can then stop at a LIMIT. */
		if ((root->tuple_fraction > 0 ? total_rows : rows) > MAX_ROWS_PER_KEY)
			continue;

		*way = (Located){.root = root,
						 .varno = rel->relid,
						 .index = def->index,
						 .conditions = conditions,
						 .partitions = map->leaf_count,
						 .tuples = map->tuples,
						 .keys = key_rows_count_keys(root, conditions)};

		way->rows = way->keys * total_rows;

		/* Attaching a partition invalidates only its own parent. */
		root->glob->relationOids =
			list_concat(root->glob->relationOids, map->partitioned_tables);
		return cached;
	}
	return NULL;
}

static Plan *
create_plan(PlannerInfo *root, RelOptInfo *rel, CustomPath *path, List *tlist,
			List *clauses, List *children)
{
	CustomScan *plan = makeNode(CustomScan);
	List *conditions = lsecond(path->custom_private);
	List *used = list_copy(path->path.pathtarget->exprs);
	List *columns = NIL;
	ListCell *cell;

	plan->methods = &located_scan_methods;
	plan->flags = path->flags;
	plan->scan.scanrelid = rel->relid;
	plan->scan.plan.targetlist = tlist;
	plan->custom_private = linitial(path->custom_private);

	/* The planner may have put a partition of the outer table in the clauses.
	 */
	clauses = extract_actual_clauses(clauses, false);
	if (lsecond_oid(plan->custom_private) == LOCATE_IN_JOIN)
		conditions = key_conditions_match(
			root, rel->relid,
			index_def_load(linitial_oid(plan->custom_private)), clauses);
	if (conditions == NIL)
		elog(ERROR, "could not find the key conditions of a located scan");
	plan->custom_exprs = conditions;
	foreach (cell, clauses)
	{
		if (!key_conditions_include(conditions, lfirst(cell)))
			plan->scan.plan.qual = lappend(plan->scan.plan.qual, lfirst(cell));
	}

	used = list_concat(list_concat(used, plan->scan.plan.qual), conditions);
	foreach (cell, pull_var_clause((Node *) used, PVC_RECURSE_PLACEHOLDERS))
	{
		if (lfirst_node(Var, cell)->varno == (int) rel->relid)
			columns = lappend(columns, lfirst(cell));
	}
	plan->custom_scan_tlist = add_to_flat_tlist(NIL, columns);
	return &plan->scan.plan;
}

static const CustomPathMethods path_methods = {
	.CustomName = "Located Partitions",
	.PlanCustomPath = create_plan,
};

/* "search" is the cost of searching one partition for one key. */
static Path *
create_path(const Located *way, RelOptInfo *rel, ParamPathInfo *parameters,
			Cost search)
{
	CustomPath *path = makeNode(CustomPath);

	path->path.pathtype = T_CustomScan;
	path->path.parent = rel;
	path->path.pathtarget = rel->reltarget;
	path->path.param_info = parameters;
	/* The leader has then locked the partitions before any worker starts. */
	path->path.parallel_safe =
		rel->consider_parallel && way->kind == LOCATE_AT_START;
	path->path.rows = clamp_row_est(Min(way->rows, rel->rows));
	path->path.startup_cost =
		rel->baserestrictcost.startup + way->keys * 2 * cpu_operator_cost;
	path->path.total_cost =
		path->path.startup_cost + way->keys * SEARCHES_PER_KEY * search +
		way->rows * (cpu_tuple_cost + rel->baserestrictcost.per_tuple);
	path->flags = CUSTOMPATH_SUPPORT_PROJECTION;
	path->methods = &path_methods;
	path->custom_private =
		list_make2(list_make3_oid(way->index, way->kind, way->partitions),
				   way->conditions);
	return &path->path;
}

/*
 * Makes ours the table's only path, and the table no longer a partitioned one.
 */
static void
replace_paths(const Located *way, RelOptInfo *rel)
{
	/* What was made for an Append leaves the join clauses to its children. */
	rel->ppilist = NIL;
	rel->rows = clamp_row_est(Min(way->rows, rel->rows));
	rel->pathlist = list_make1(create_path(
		way, rel,
		get_baserel_parampathinfo(way->root, rel, rel->lateral_relids),
		2 * random_page_cost));
	rel->partial_pathlist = NIL;
	rel->part_scheme = NULL;
	rel->nparts = 0;
	rel->consider_partitionwise_join = false;
}

/*
 * Keeps the planner from expanding a partitioned table, if the query itself
 * fixes the key.  Call when the relation has just been built, holding the
 * cache.
 */
void
located_path_consider_early(LocatedPlanning *planning, PlannerInfo *root,
							RelOptInfo *rel)
{
	RangeTblEntry *entry = root->simple_rte_array[rel->relid];
	List *clauses;
	Bitmapset *restricted;
	Located way;
	ListCell *cell;

	if (rel->reloptkind != RELOPT_BASEREL || !is_plain_read(root, rel) ||
		gate_plan_filters(entry->relid) == NIL)
		return;
	clauses = key_conditions_in_query(root, rel->relid, &restricted);
	if (find_way(root, rel, clauses, restricted, &way) == NULL)
		return;

	way.kind = LOCATE_AT_START;
	foreach (cell, way.conditions)
	{
		Node *value = (Node *) key_condition_value(lfirst(cell));

		if (!expr_may_fail_or_vary(value))
			continue;
		if (!planning->reads_one_table || expr_has_executor_param(value) ||
			expr_may_run_query(value))
			return;
		way.kind = LOCATE_AT_FIRST_ROW;
	}
	entry->inh = false;
	rel->part_scheme = NULL;
	planning->unexpanded = lappend(
		planning->unexpanded, memcpy(palloc(sizeof(way)), &way, sizeof(way)));
}

/* True for a table that the query names, also as one branch of a UNION ALL. */
static bool
is_named_by_query(PlannerInfo *root, const RelOptInfo *rel)
{
	return rel->reloptkind == RELOPT_BASEREL ||
		   !OidIsValid(root->append_rel_array[rel->relid]->parent_reloid);
}

/*
 * Gives the table a located scan, if its own clauses fix the key.  Call when
 * its paths have been made, holding the cache.
 */
bool
located_path_add(LocatedPlanning *planning, PlannerInfo *root, RelOptInfo *rel)
{
	List *clauses;
	Located way;
	ListCell *cell;

	foreach (cell, planning->unexpanded)
	{
		const Located *early = lfirst(cell);

		/* The planner can start over, and build the relation anew. */
		if (early->root != root || early->varno != rel->relid)
			continue;
		root->simple_rte_array[rel->relid]->inh = true;
		rel->tuples = Max(early->tuples, early->rows);
		set_baserel_size_estimates(root, rel);
		replace_paths(early, rel);
		return true;
	}

	if (!is_plain_read(root, rel) || !is_named_by_query(root, rel) ||
		IS_DUMMY_REL(rel) || rel->lateral_relids != NULL)
		return false;
	clauses = extract_actual_clauses(rel->baserestrictinfo, false);
	if (find_way(root, rel, clauses, restricted_columns(rel), &way) == NULL)
		return false;
	way.kind = LOCATE_AT_EACH_SCAN;
	replace_paths(&way, rel);
	return true;
}

/*
 * Adds a located scan beside each parameterized Append whose clauses fix the
 * key.  It wins only with a locator, so there must be one now.
 */
void
located_path_add_for_joins(PlannerInfo *root, RelOptInfo *rel)
{
	List *own_clauses;
	List *paths = NIL;
	ListCell *cell;

	if (rel->reloptkind != RELOPT_BASEREL || !is_plain_read(root, rel))
		return;
	own_clauses = extract_actual_clauses(rel->baserestrictinfo, false);
	foreach (cell, rel->pathlist)
	{
		const AppendPath *append = lfirst(cell);
		ParamPathInfo *parameters = append->path.param_info;
		CachedFilter *cached;
		GateFilter filter = {0};
		Located way;

		if (!IsA(append, AppendPath) || parameters == NULL ||
			append->subpaths == NIL)
			continue;
		cached = find_way(
			root, rel,
			list_concat(extract_actual_clauses(parameters->ppi_clauses, false),
						own_clauses),
			restricted_columns(rel), &way);
		if (cached == NULL || !ActiveSnapshotSet() ||
			gate_filter_open(&filter, way.index, way.index) != NULL ||
			!partition_locate_is_available(&filter.scope))
			continue;
		way.kind = LOCATE_IN_JOIN;
		paths = lappend(paths, create_path(&way, rel, parameters,
										   append->path.total_cost / way.keys /
											   list_length(append->subpaths)));
	}
	foreach (cell, paths)
		add_path(rel, lfirst(cell));
}
