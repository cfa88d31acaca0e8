/*
 * catalog.c
 *		Reading the catalogs without a lock on the objects that they describe.
 *
 * Rows are returned as lists of HeapTuple, copied to the current memory
 * context.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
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

/* The rows of pg_inherits for a table's children, even those being detached */
List *
catalog_children(Oid table, Snapshot snapshot)
{
	return catalog_rows(InheritsRelationId, InheritsParentIndexId,
						Anum_pg_inherits_inhparent, table, snapshot);
}

static List *
scan_pg_depend(Oid index, AttrNumber class_column, Oid class,
			   AttrNumber object_column, Oid object)
{
	ScanKeyData keys[2];

	ScanKeyInit(&keys[0], class_column, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(class));
	ScanKeyInit(&keys[1], object_column, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(object));
	return scan_catalog(DependRelationId, index, keys, 2, NULL);
}

/* The rows of pg_depend that say what an object depends on */
List *
catalog_dependencies(Oid class, Oid object)
{
	return scan_pg_depend(DependDependerIndexId, Anum_pg_depend_classid, class,
						  Anum_pg_depend_objid, object);
}

/* The rows of pg_depend that say what depends on an object */
List *
catalog_dependents(Oid class, Oid object)
{
	return scan_pg_depend(DependReferenceIndexId, Anum_pg_depend_refclassid,
						  class, Anum_pg_depend_refobjid, object);
}

/* The fixed part of a relation's row in pg_class; all zeroes if it is gone */
FormData_pg_class
relation_row(Oid relid)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	FormData_pg_class copy = {0};

	if (HeapTupleIsValid(row))
	{
		memcpy(&copy, GETSTRUCT(row), CLASS_TUPLE_SIZE);
		ReleaseSysCache(row);
	}
	return copy;
}

/* Like object_ownercheck(), but raises no error if the relation is gone. */
bool
role_owns(Oid role, Oid relid)
{
	return has_privs_of_role(role, relation_row(relid).relowner);
}

/*
 * A relation's schema-qualified name, quoted for SQL and palloc'd.  Raises an
 * error if it has been dropped, which a lock on it prevents.
 */
char *
qualified_relation_name(Oid relid)
{
	const char *name = get_rel_name(relid);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	return quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(relid)), name);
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
