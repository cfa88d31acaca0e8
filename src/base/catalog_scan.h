/*
 * catalog_scan.h
 *		Reading a catalog's rows by an OID.
 */
#ifndef CATALOG_SCAN_H
#define CATALOG_SCAN_H

#include "access/htup_details.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

extern List *catalog_rows(Oid catalog, Oid index, AttrNumber column, Oid value,
						  Snapshot snapshot);
extern List *catalog_dependencies(Oid class, Oid object);
extern void invalidate_relation(Oid relid);

#endif /* CATALOG_SCAN_H */
