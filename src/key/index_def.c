/*
 * index_def.c
 *		What an index's key is made of, and what "equal" means for it.
 *
 * All of it is read from the catalogs, without opening the index: that needs
 * no lock on it, and does not run its expressions as the relcache would.
 */
#include "postgres.h"

#include "access/hash.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "base/catalog.h"
#include "base/compat.h"
#include "key/expr_calls.h"
#include "key/index_def.h"

/* Returns the column's position in def->columns, adding it if it is new. */
static int
note_column(IndexDef *def, const Var *var)
{
	for (int i = 0; i < def->column_count; i++)
	{
		if (def->columns[i].number == var->varattno)
			return i;
	}
	def->columns =
		repalloc(def->columns, (def->column_count + 1) * sizeof(TableColumn));
	def->columns[def->column_count] = (TableColumn){
		.name = get_attname(def->table, var->varattno, false),
		.number = var->varattno,
		.type = var->vartype,
		.typmod = var->vartypmod,
		.base_type = getBaseType(var->vartype),
	};
	return def->column_count++;
}

/* Expression mutator that replaces each Var with a Param; see IndexDef. */
static Node *
replace_vars(Node *node, void *context)
{
	IndexDef *def = context;
	Var *var = (Var *) node;
	Param *param;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, replace_vars, context);
	if (var->varattno <= 0)
	{
		def->unsupported = "it reads a whole row or a system column";
		return node;
	}
	param = makeNode(Param);
	param->paramkind = PARAM_EXTERN;
	param->paramid = note_column(def, var) + 1;
	param->paramtype = var->vartype;
	param->paramtypmod = var->vartypmod;
	param->paramcollid = var->varcollid;
	param->location = -1;
	return (Node *) param;
}

/* The reverse of replace_vars() */
static Node *
restore_vars(Node *node, void *context)
{
	const IndexDef *def = context;
	Param *param = (Param *) node;

	if (node == NULL || !IsA(node, Param))
		return expression_tree_mutator(node, restore_vars, context);
	return (Node *) makeVar(1, def->columns[param->paramid - 1].number,
							param->paramtype, param->paramtypmod,
							param->paramcollid, 0);
}

/* Copies one of the definition's expressions, with Vars for its Params. */
Expr *
index_def_with_vars(const IndexDef *def, Expr *expression)
{
	return (Expr *) restore_vars((Node *) expression, (void *) def);
}

static void *
read_tree(HeapTuple index_row, AttrNumber column)
{
	bool isnull;
	Datum tree = SysCacheGetAttr(INDEXRELID, index_row, column, &isnull);

	return isnull ? NULL : stringToNode(TextDatumGetCString(tree));
}

static Oid *
read_oids(HeapTuple index_row, AttrNumber column)
{
	bool isnull;
	Datum vector = SysCacheGetAttr(INDEXRELID, index_row, column, &isnull);

	return ((oidvector *) DatumGetPointer(vector))->values;
}

static Node *
column_var(Oid table, AttrNumber number)
{
	Oid type;
	int32 typmod;
	Oid collation;

	get_atttypetypmodcoll(table, number, &type, &typmod, &collation);
	return (Node *) makeVar(1, number, type, typmod, collation, 0);
}

/* True if the operator class guarantees that equal values have equal bytes */
static bool
has_equal_images(const KeyColumn *key_column)
{
	Oid function =
		get_opfamily_proc(key_column->family, key_column->operand_type,
						  key_column->operand_type, BTEQUALIMAGE_PROC);

	/* Whether char(n) promises it, padding aside, varies by minor version. */
	if (key_column->equality_function == F_BPCHAREQ)
		return get_collation_isdeterministic(key_column->collation);

	/* Clusters made before 15.5 promise this for interval, wrongly. */
	return OidIsValid(function) && key_column->operand_type != INTERVALOID &&
		   DatumGetBool(OidFunctionCall1Coll(
			   function, key_column->collation,
			   ObjectIdGetDatum(key_column->operand_type)));
}

/* The 64-bit hash function that agrees with the column's equality, if any */
static Oid
hash_function_for(const KeyColumn *key_column)
{
	CatCList *uses =
		SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(key_column->equality));
	Oid function = InvalidOid;

	for (int i = 0; i < uses->n_members && !OidIsValid(function); i++)
	{
		Form_pg_amop use = (Form_pg_amop) GETSTRUCT(&uses->members[i]->tuple);

		if (use->amopmethod == HASH_AM_OID)
			function = get_opfamily_proc(use->amopfamily, use->amoplefttype,
										 use->amoplefttype, HASHEXTENDED_PROC);
	}
	ReleaseSysCacheList(uses);
	return function;
}

/* Fills in *layout.  Returns why the key column cannot be hashed, or NULL. */
static const char *
describe_layout(const KeyColumn *key_column, KeyColumnLayout *layout)
{
	Oid type = key_column->operand_type;
	Oid stored_type = type == NAMEOID ? CSTRINGOID : type;

	get_typlenbyvalalign(stored_type, &layout->length, &layout->by_value,
						 &layout->alignment);
	layout->padded = type == BPCHAROID;
	if (has_equal_images(key_column))
		return NULL;

	/* Other types' hash functions ignore the collation. */
	if (OidIsValid(key_column->collation) && type != TEXTOID &&
		type != BPCHAROID &&
		!get_collation_isdeterministic(key_column->collation))
		return psprintf(
			"type %s cannot be hashed under a nondeterministic collation",
			format_type_be(type));

	layout->collation = key_column->collation;
	layout->hash_function = hash_function_for(key_column);
	if (!OidIsValid(layout->hash_function) || stored_type != type)
		return psprintf("no hash function agrees with its equality for type %s",
						format_type_be(type));
	return NULL;
}

static void
read_key_column(IndexDef *def, int number, Node *expression, Oid class,
				Oid collation)
{
	KeyColumn *key_column = &def->key_columns[number];
	KeyColumnLayout *layout = &def->layout.columns[number];
	const char *unhashable;

	key_column->expression = (Expr *) replace_vars(expression, def);
	key_column->family = get_opclass_family(class);
	key_column->operand_type = get_opclass_input_type(class);
	key_column->equality =
		get_opfamily_member(key_column->family, key_column->operand_type,
							key_column->operand_type, BTEqualStrategyNumber);
	key_column->equality_function = get_opcode(key_column->equality);
	key_column->collation = collation;

	if (!OidIsValid(key_column->equality) ||
		(get_typtype(key_column->operand_type) == TYPTYPE_PSEUDO &&
		 key_column->operand_type != ANYENUMOID))
		def->unsupported = psprintf("keys of type %s are not supported",
									format_type_be(exprType(expression)));
	else if ((unhashable = describe_layout(key_column, layout)))
		def->unhashable = unhashable;
	else if (OidIsValid(layout->hash_function))
		def->hashing_may_run_query |=
			function_may_run_query(layout->hash_function);
}

/*
 * Returns a value that changes whenever the keys' encoding does.  The index
 * fixes all of that but the hash functions: a change to an operator family can
 * add, remove or swap one, and it can be redefined, without locking the table.
 */
static uint64
identify_encoding(const KeyLayout *layout)
{
	uint64 identity = 0;

	for (int i = 0; i < layout->column_count; i++)
	{
		Oid function = layout->columns[i].hash_function;
		uint32 version[] = {i, function, InvalidTransactionId};
		HeapTuple row;

		if (!OidIsValid(function))
			continue;
		row = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
		if (HeapTupleIsValid(row))
		{
			version[2] = HeapTupleHeaderGetRawXmin(row->t_data);
			ReleaseSysCache(row);
		}
		identity = hash_bytes_extended((unsigned char *) version,
									   sizeof(version), identity);
	}
	return identity;
}

static void
read_key(IndexDef *def, HeapTuple index_row)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(index_row);
	List *expressions = read_tree(index_row, Anum_pg_index_indexprs);
	Oid *classes = read_oids(index_row, Anum_pg_index_indclass);
	Oid *collations = read_oids(index_row, Anum_pg_index_indcollation);
	int expressions_used = 0;

	def->columns = palloc(sizeof(TableColumn));
	def->key_columns = palloc0(index->indnkeyatts * sizeof(KeyColumn));
	def->layout.column_count = index->indnkeyatts;
	for (int i = 0; i < index->indnkeyatts; i++)
	{
		AttrNumber number = index->indkey.values[i];

		read_key_column(def, i,
						number != 0 ? column_var(def->table, number)
									: list_nth(expressions, expressions_used++),
						classes[i], collations[i]);
	}
	def->encoding = identify_encoding(&def->layout);
	def->key_input_count = def->column_count;
	def->predicate =
		(Expr *) replace_vars(read_tree(index_row, Anum_pg_index_indpred), def);

	if (def->key_input_count == 0 && def->unsupported == NULL)
		def->unsupported = "its key reads no column";
}

/* Builds the definition from a pg_index row; NULL if the index was dropped. */
static IndexDef *
index_def_from_row(HeapTuple index_row)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(index_row);
	FormData_pg_class class = relation_row(index->indexrelid);
	IndexDef *def;

	if (!OidIsValid(class.oid))
		return NULL;

	def = palloc0(sizeof(IndexDef));
	def->index = index->indexrelid;
	def->table = index->indrelid;
	def->name = pstrdup(NameStr(class.relname));
	def->unique = index->indisunique;
	def->valid = index->indisvalid;
	def->ready = index->indisready;
	if (class.relam == BTREE_AM_OID)
		read_key(def, index_row);
	else
		def->unsupported = "it is not a B-tree";
	return def;
}

/*
 * Reads an index's definition into the current memory context, without running
 * its expressions.  Returns NULL if the index does not exist.  The caller holds
 * a lock on the table, or on one of its partitions.
 */
IndexDef *
index_def_load(Oid index)
{
	HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));

	return HeapTupleIsValid(row) ? index_def_from_row(row) : NULL;
}

static int
compare_index_rows(const ListCell *a, const ListCell *b)
{
	return oid_cmp(&((Form_pg_index) catalog_form(lfirst(a)))->indexrelid,
				   &((Form_pg_index) catalog_form(lfirst(b)))->indexrelid);
}

/* Copies of the table's rows in pg_index, all from one scan, in order of OID */
static List *
index_rows(Oid table)
{
	List *rows = catalog_rows(IndexRelationId, IndexIndrelidIndexId,
							  Anum_pg_index_indrelid, table, NULL);

	list_sort(rows, compare_index_rows);
	return rows;
}

/* The OIDs of all the table's indexes, in order.  Needs no lock. */
List *
table_index_oids(Oid table)
{
	List *oids = NIL;
	ListCell *cell;

	foreach (cell, index_rows(table))
		oids = lappend_oid(
			oids, ((Form_pg_index) catalog_form(lfirst(cell)))->indexrelid);
	return oids;
}

/*
 * The definitions of the table's valid indexes that lookups can use, in OID
 * order, in the current memory context.  The caller holds a lock on the table.
 *
 * That lock does not stop REINDEX CONCURRENTLY from making one index valid and
 * another invalid.  One scan of pg_index sees exactly one of the two as valid,
 * whereas separate syscache lookups might see neither.
 */
List *
index_def_load_valid(Oid table)
{
	List *defs = NIL;
	ListCell *cell;

	Assert(relation_is_locked(table, AccessShareLock));
	foreach (cell, index_rows(table))
	{
		HeapTuple row = lfirst(cell);
		IndexDef *def = ((Form_pg_index) GETSTRUCT(row))->indisvalid
							? index_def_from_row(row)
							: NULL;

		if (def != NULL && def->unsupported == NULL)
			defs = lappend(defs, def);
	}
	return defs;
}

/*
 * The names of the table columns that the key reads, as a new list of String
 * nodes.  The strings themselves belong to "def".
 */
List *
index_def_input_names(const IndexDef *def)
{
	List *names = NIL;

	for (int i = 0; i < def->key_input_count; i++)
		names = lappend(names, makeString(def->columns[i].name));
	return names;
}

/* True if the key reads the table column of this name. */
bool
index_def_reads_column(const IndexDef *def, const char *name)
{
	for (int i = 0; i < def->key_input_count; i++)
	{
		if (strcmp(def->columns[i].name, name) == 0)
			return true;
	}
	return false;
}

/* True if the key and the predicate call only built-in functions. */
bool
index_def_is_built_in(const IndexDef *def)
{
	for (int i = 0; i < def->layout.column_count; i++)
	{
		if (!expr_is_built_in((Node *) def->key_columns[i].expression))
			return false;
	}
	return expr_is_built_in((Node *) def->predicate);
}

/* The columns that the key reads, as a palloc'd string for use in messages */
char *
index_def_format_inputs(const IndexDef *def)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < def->key_input_count; i++)
		appendStringInfo(&list, "%s%s", i > 0 ? ", " : "",
						 quote_identifier(def->columns[i].name));
	return list.data;
}
