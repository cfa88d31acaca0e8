/*
 * catalog.c
 *		Reading a catalog's rows by an OID.
 *
 * The results are lists of HeapTuple, copied to the current memory context.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_depend.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "base/catalog.h"

static List *
scan_catalog(Oid relid, Oid index, ScanKey keys, int key_count,
			 Snapshot snapshot)
{
	Relation catalog = table_open(relid, AccessShareLock);
	SysScanDesc scan = systable_beginscan(catalog, index, OidIsValid(index),
										  snapshot, key_count, keys);
	List *rows = NIL;
	HeapTuple row;

	while (HeapTupleIsValid(row = systable_getnext(scan)))
		rows = lappend(rows, heap_copytuple(row));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return rows;
}

/*
 * The rows that have "value" in "column", all from one scan.  "index" begins
 * with that column, or is InvalidOid.  A NULL snapshot is the catalog snapshot.
 */
List *
catalog_rows(Oid catalog, Oid index, AttrNumber column, Oid value,
			 Snapshot snapshot)
{
	ScanKeyData key;

	ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(value));
	return scan_catalog(catalog, index, &key, 1, snapshot);
}

/* The rows of pg_depend that say what an object depends on */
List *
catalog_dependencies(Oid class, Oid object)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], Anum_pg_depend_classid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(class));
	ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));
	return scan_catalog(DependRelationId, DependDependerIndexId, keys, 2, NULL);
}

/*
 * Has every session forget what it has cached of a relation, once this
 * transaction commits.  Needs no lock, and does nothing if it was dropped.
 */
void
invalidate_relation(Oid relid)
{
	HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	if (HeapTupleIsValid(row))
		CacheInvalidateRelcacheByTuple(row);
}
