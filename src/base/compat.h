/*
 * compat.h
 *		Every difference between the supported PostgreSQL versions.
 *
 * The code is written for the newest version; older ones are adapted here.
 */
#ifndef COMPAT_H
#define COMPAT_H

/* Earlier releases of 15 cannot tell that a database's drop was interrupted. */
#if PG_VERSION_NUM < 150004
#error "username_bloom needs PostgreSQL 15.4 or later"
#endif

#include "access/attmap.h"
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/nbtree.h"
#include "access/tableam.h"
#include "catalog/catalog.h"
#include "catalog/pg_namespace.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/acl.h"
#include "utils/selfuncs.h"
#include "utils/snapmgr.h"

/*
 * Keeping filters on a standby relies on the server's redo functions and WAL
 * record layouts, so it is enabled only on versions that have been tested.
 */
#define REPLAY_IS_TESTED (PG_VERSION_NUM < 200000)

/*
 * The Makefile hides every symbol but these, as PostgreSQL's does from 16 on.
 */
#if PG_VERSION_NUM < 160000
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))
#define SQL_FUNCTION(name) \
	extern PGDLLEXPORT Datum name(PG_FUNCTION_ARGS); \
	PG_FUNCTION_INFO_V1(name)
#else
#define SQL_FUNCTION PG_FUNCTION_INFO_V1
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#else
typedef RelFileNode RelFileLocator;
#define spcOid spcNode
#define dbOid dbNode
#define relNumber relNode
#define rd_locator rd_node
#define rd_firstRelfilelocatorSubid rd_firstRelfilenodeSubid
#define rlocator rnode
#endif

#if PG_VERSION_NUM >= 160000
#define pgstat_table_oid(status) ((status)->id)
#else
#define pgstat_table_oid(status) ((status)->t_id)
#endif

#if PG_VERSION_NUM >= 160000
#define schema_aclcheck(schema, role, mode) \
	object_aclcheck(NamespaceRelationId, schema, role, mode)
#define function_aclcheck(function, role, mode) \
	object_aclcheck(ProcedureRelationId, function, role, mode)
#else
#define schema_aclcheck pg_namespace_aclcheck
#define function_aclcheck pg_proc_aclcheck
#endif

#if PG_VERSION_NUM < 160000
#define build_attrmap_by_name_if_req(from, to, missing_ok) \
	build_attrmap_by_name_if_req(from, to)
#define _bt_getroot(index, table, access) _bt_getroot(index, access)
#define _bt_search(index, table, key, leaf, access, return_stack) \
	_bt_freestack(_bt_search(index, key, leaf, access, NULL))
#elif PG_VERSION_NUM < 170000
#define _bt_search(index, table, key, leaf, access, return_stack) \
	_bt_freestack(_bt_search(index, table, key, leaf, access, NULL))
#elif PG_VERSION_NUM < 190000
#define _bt_search(index, table, key, leaf, access, return_stack) \
	_bt_freestack(_bt_search(index, table, key, leaf, access))
#endif

#if PG_VERSION_NUM < 170000
#define LockHeldByMe(tag, mode, or_stronger) LockHeldByMe(tag, mode)
#define estimate_array_length(root, array) estimate_array_length(array)
#define _bt_get_endpoint(index, level, rightmost) \
	_bt_get_endpoint(index, level, rightmost, NULL)
#endif

/*
 * Before PostgreSQL 17, old_snapshot_threshold lets VACUUM remove rows that a
 * snapshot still sees.  True if that may have happened to this one.
 */
#if PG_VERSION_NUM < 170000
#define snapshot_may_be_too_old(snapshot) \
	(unlikely(OldSnapshotThresholdActive()) && \
	 (snapshot)->whenTaken < GetOldSnapshotThresholdTimestamp())
#else
#define snapshot_may_be_too_old(snapshot) false
#endif

#if PG_VERSION_NUM < 180000
#define ProcessStartupProcInterrupts HandleStartupProcInterrupts
#define index_beginscan(table, index, snapshot, instrument, keys, orderbys, \
						flags) \
	index_beginscan(table, index, snapshot, keys, orderbys)
#elif PG_VERSION_NUM < 190000
#define index_beginscan(table, index, snapshot, instrument, keys, orderbys, \
						flags) \
	index_beginscan(table, index, snapshot, instrument, keys, orderbys)
#endif

#if PG_VERSION_NUM >= 190000
#define EXPLAIN_STATE_PARAMETER , ExplainState *explain
#define EXPLAIN_STATE_ARGUMENT , explain
#define buffer_state(descriptor) pg_atomic_read_u64(&(descriptor)->state)
#define silence_scanner(extra) ((void) 0)
#define array_iter_begin array_iter_setup
#define array_iter_fetch(iter, isnull, i, length, by_value, alignment) \
	array_iter_next(iter, isnull, i)
#else
#define EXPLAIN_STATE_PARAMETER
#define EXPLAIN_STATE_ARGUMENT
#define buffer_state(descriptor) pg_atomic_read_u32(&(descriptor)->state)
#define silence_scanner(extra) ((extra)->escape_string_warning = false)
#define array_iter_begin(iter, array, length, by_value, alignment) \
	array_iter_setup(iter, array)
#define array_iter_fetch array_iter_next
#define table_beginscan(table, snapshot, keys, key, flags) \
	table_beginscan(table, snapshot, keys, key)
#endif

#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#endif

/* The hook that runs when the planner has built a table's RelOptInfo */
#if PG_VERSION_NUM >= 190000
#define NEW_REL_PARAMETERS \
	PlannerInfo *root, RelOptInfo *rel, RangeTblEntry *entry
#define NEW_REL_ARGUMENTS root, rel, entry
#else
#define build_simple_rel_hook get_relation_info_hook
#define build_simple_rel_hook_type get_relation_info_hook_type
#define NEW_REL_PARAMETERS \
	PlannerInfo *root, Oid table, bool inherits, RelOptInfo *rel
#define NEW_REL_ARGUMENTS root, table, inherits, rel
#endif

#if PG_VERSION_NUM < 190000
#define NodeInstrumentation Instrumentation
#define InstrAllocNode(options, async) InstrAlloc(1, options, async)
#endif

/*
 * UPDATE ... FOR PORTION OF inserts its leftover rows, and runs their triggers,
 * between the updated row's index insertion and its WHEN clauses.
 */
#define UPDATES_MAY_BE_OVERTAKEN (PG_VERSION_NUM >= 190000)

/* True for SET EXPRESSION, which is new in 17. */
#if PG_VERSION_NUM >= 170000
#define sets_expression(command) ((command)->subtype == AT_SetExpression)
#else
#define sets_expression(command) false
#endif

/* True for SPLIT PARTITION and MERGE PARTITIONS, which are new in 19. */
#if PG_VERSION_NUM >= 190000
#define moves_rows_between_partitions(command) \
	((command)->subtype == AT_SplitPartition || \
	 (command)->subtype == AT_MergePartitions)
#else
#define moves_rows_between_partitions(command) false
#endif

/* Counts a hit in shared buffers for pg_stat_io, which is new in 16. */
#if PG_VERSION_NUM >= 180000
#define count_io_hit() \
	pgstat_count_io_op(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_HIT, 1, 0)
#elif PG_VERSION_NUM >= 160000
#define count_io_hit() \
	pgstat_count_io_op(IOOBJECT_RELATION, IOCONTEXT_NORMAL, IOOP_HIT)
#else
#define count_io_hit() ((void) 0)
#endif

/*
 * Does this backend hold a lock of mode "at_least", or a stronger one, on a
 * relation?  Before PostgreSQL 17, LockHeldByMe() checks for one exact mode,
 * so each mode is tried in turn.
 */
static inline bool
relation_is_locked(Oid relid, LOCKMODE at_least)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(
		tag, IsSharedRelation(relid) ? InvalidOid : MyDatabaseId, relid);
	for (LOCKMODE mode = at_least; mode <= AccessExclusiveLock; mode++)
	{
		if (LockHeldByMe(&tag, mode, false))
			return true;
	}
	return false;
}

#endif /* COMPAT_H */
