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

	/* Position in IndexDef.columns if the key column is a bare column, or -1 */
	int plain_column;

	/* Likewise if it is lower(column), and that maps A-Z to a-z */
	int lower_column;
} KeyColumn;

/*
 * An index definition.  In its expressions, columns[n] appears as Param n + 1
 * instead of a Var, so that they can be evaluated both on a lookup's arguments
 * and on a row of any partition.
 */
typedef struct IndexDef
{
	Oid index;
	Oid table;
	char *name;
	bool unique;
	bool valid;
	bool ready;

	/* Why lookups cannot use the index, or NULL.  If set, ignore the rest. */
	const char *unsupported;

	/*
	 * The table columns that the index reads: first the key_input_count that
	 * its key reads, in order of first use, then those that only its predicate
	 * reads.
	 */
	int key_input_count;
	int column_count;
	TableColumn *columns;

	KeyColumn *key_columns;
	Expr *predicate;
	Expr *compiled_predicate;

	/*
	 * The search_path under which user-defined functions were inlined, or NULL
	 */
	char *compiled_path;

	KeyLayout layout;
	uint64 encoding; /* identifies the hash functions; 0 if there are none */
	const char *unhashable;		/* why it can have no filter, or else NULL */
	bool hashing_may_run_query; /* and so may fail */
} IndexDef;

extern IndexDef *index_def_load(Oid index);
extern List *index_def_load_valid(Oid table);
extern List *index_def_input_names(const IndexDef *def);
extern Expr *index_def_with_vars(const IndexDef *def, Expr *expression);
extern bool index_def_reads_column(const IndexDef *def, const char *name);
extern bool index_def_is_built_in(const IndexDef *def);
extern char *index_def_format_inputs(const IndexDef *def);

extern List *table_index_oids(Oid table);

#endif /* INDEX_DEF_H */
