/*
 * rename.h
 *		Updating a filter's trigger arguments when something is renamed.
 */
#ifndef RENAME_H
#define RENAME_H

#include "nodes/nodes.h"

/* What rename_begin() saw before a statement ran */
typedef struct Rename
{
	Node *statement; /* NULL if it is of another kind */
	Oid relation;	 /* InvalidOid if it renames none */
	Oid old_schema;
	char *old_name;
} Rename;

extern Rename rename_begin(Node *statement);
extern void rename_finish(const Rename *rename);

#endif /* RENAME_H */
