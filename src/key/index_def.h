/*
 * index_def.h
 *		What an index's key is made of, and what "equal" means for it.
 */
#ifndef INDEX_DEF_H
#define INDEX_DEF_H

#include "nodes/primnodes.h"

#include "key/encoding.h"

/* A table column that the index reads */
typedef struct TableColumn
{
	char *name;
	AttrNumber number;
	Oid type;
	int32 typmod;
	Oid base_type; /* below any domains */
} TableColumn;

typedef struct KeyColumn
{
	Expr *expression;
	Oid family;
	Oid operand_type;
	Oid equality;
	RegProcedure equality_function;
	Oid collation;

	/* Set by index_def_compile */
	Expr *compiled;
	int plain_column; /* the part is just this column; or -1 */
	int lower_column; /* it is lower() of this one, mapping A-Z to a-z; or -1 */
} KeyColumn;

/*
 * In the expressions, column n of this struct (from 0) is Param n + 1, so that
 * they serve for a caller's arguments and for a row of any partition alike.
 */
typedef struct IndexDef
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
	int key_input_count;
	int column_count;
	TableColumn *columns;

	KeyColumn *key_columns;
	Expr *predicate;
	Expr *compiled_predicate;

	KeyLayout layout;
	const char *unhashable; /* why it can have no filter, or else NULL */
} IndexDef;

/* These run none of the index's expressions, and need a lock on the table. */
extern IndexDef *index_def_load(Oid index);
extern List *index_def_load_valid(Oid table);
extern List *index_def_input_names(const IndexDef *def);
extern char *qualified_relation_name(Oid relation);
extern char *index_def_format_inputs(const IndexDef *def);

/* As C strings, of all the table's indexes; needs no lock */
extern List *table_index_names(Oid table);

#endif /* INDEX_DEF_H */
