/*
 * catalog.h
 *		Reading the catalogs without a lock on the objects that they describe.
 */
#ifndef BASE_CATALOG_H
#define BASE_CATALOG_H

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

/* The fixed part of a catalog's row, such as a Form_pg_class */
static inline void *
catalog_form(HeapTuple row)
{
	return GETSTRUCT(row);
}

extern List *catalog_rows(Oid catalog, Oid index, AttrNumber column, Oid value,
						  Snapshot snapshot);
extern List *catalog_children(Oid table, Snapshot snapshot);
extern List *catalog_dependencies(Oid class, Oid object);
extern List *catalog_dependents(Oid class, Oid object);

extern FormData_pg_class relation_row(Oid relid);
extern bool role_owns(Oid role, Oid relid);
extern char *qualified_relation_name(Oid relid);
extern void invalidate_relation(Oid relid);

#endif /* BASE_CATALOG_H */
