/*
 * catalog.h
 *		Reading a catalog's rows by an OID.
 */
#ifndef BASE_CATALOG_H
#define BASE_CATALOG_H

#include "access/htup_details.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

extern List *catalog_rows(Oid catalog, Oid index, AttrNumber column, Oid value,
						  Snapshot snapshot);
extern List *catalog_dependencies(Oid class, Oid object);
extern void invalidate_relation(Oid relid);

#endif /* BASE_CATALOG_H */
