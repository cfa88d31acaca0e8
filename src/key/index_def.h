/*
 * index_def.h
 *		What an index's key is made of, and what "equal" means for it.
 */
#ifndef INDEX_DEF_H
#define INDEX_DEF_H

#include "nodes/primnodes.h"

#include "key/encoding.h"

/* A table column that the index reads */
typedef struct ShapeColumn
{
	char *name;
	AttrNumber number;
	Oid type;
	int32 typmod;
	Oid base_type; /* below any domains */
} ShapeColumn;

typedef struct ShapePart
{
	Expr *expression;
	Oid family;
	Oid operand_type;
	Oid equality;
	RegProcedure equality_function;
	Oid collation;

	/* Set by shape_compile */
	Expr *compiled;
	int plain_column; /* the part is just this column; or -1 */
	int lower_column; /* it is lower() of this one, mapping A-Z to a-z; or -1 */
} ShapePart;

/*
 * In the expressions, column n of this struct (from 0) is Param n + 1, so that
 * they serve for a caller's arguments and for a row of any partition alike.
 */
typedef struct IndexShape
{
	Oid index;
	Oid table;
	char *name;
	bool unique;
	bool valid;
	bool ready;

	/* Why it cannot be looked up, or else NULL.  If so, the rest is unset. */
	const char *unsupported;

	/* The key's columns as it first reads them, then the predicate's */
	int key_column_count;
	int column_count;
	ShapeColumn *columns;

	ShapePart *parts;
	Expr *predicate;
	Expr *compiled_predicate;

	KeyLayout layout;
	const char *unhashable; /* why it can have no filter, or else NULL */
} IndexShape;

/* These run none of the index's expressions, and need a lock on the table. */
extern IndexShape *shape_of_index(Oid index);
extern List *shape_of_valid_indexes(Oid table);
extern List *shape_key_column_names(const IndexShape *shape);
extern char *shape_qualified_name(Oid relation);
extern char *shape_list_key_columns(const IndexShape *shape);
extern char *shape_signature(const IndexShape *shape);

/* As C strings, of all the table's indexes; needs no lock */
extern List *shape_index_names(Oid table);

extern void shape_compile(IndexShape *shape);

#endif /* INDEX_DEF_H */
