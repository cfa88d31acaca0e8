/*
 * index_def.c
 *		What an index's key is made of, and what "equal" means for it.
 *
 * All of it is read from the catalogs, without opening the index: that needs
 * no lock on it, and does not run its expressions as the relcache would.
 */
#include "postgres.h"

#include "access/hash.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_amop.h"
#include "catalog/pg_opfamily.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "base/compat.h"
#include "key/index_def.h"

/* Returns the column's place in the shape, adding it if it is new. */
static int
note_column(IndexShape *shape, const Var *var)
{
	for (int i = 0; i < shape->column_count; i++)
	{
		if (shape->columns[i].number == var->varattno)
			return i;
	}
	shape->columns = repalloc(shape->columns,
							  (shape->column_count + 1) * sizeof(ShapeColumn));
	shape->columns[shape->column_count] = (ShapeColumn){
		.name = get_attname(shape->table, var->varattno, false),
		.number = var->varattno,
		.type = var->vartype,
		.typmod = var->vartypmod,
		.base_type = getBaseType(var->vartype),
	};
	return shape->column_count++;
}

static Node *
replace_vars(Node *node, void *context)
{
	IndexShape *shape = context;
	Var *var = (Var *) node;
	Param *param;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, replace_vars, context);
	if (var->varattno <= 0)
	{
		shape->unsupported = "it reads a whole row or a system column";
		return node;
	}
	param = makeNode(Param);
	param->paramkind = PARAM_EXTERN;
	param->paramid = note_column(shape, var) + 1;
	param->paramtype = var->vartype;
	param->paramtypmod = var->vartypmod;
	param->paramcollid = var->varcollid;
	param->location = -1;
	return (Node *) param;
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

/* The B-tree's own promise that equal values have equal bytes */
static bool
has_equal_images(const ShapePart *part)
{
	Oid function = get_opfamily_proc(part->family, part->operand_type,
									 part->operand_type, BTEQUALIMAGE_PROC);

	/* Whether char(n) promises it, padding aside, varies by minor version. */
	if (part->equality_function == F_BPCHAREQ)
		return get_collation_isdeterministic(part->collation);

	/* Clusters made before 15.5 promise this for interval, wrongly. */
	return OidIsValid(function) && part->operand_type != INTERVALOID &&
		   DatumGetBool(
			   OidFunctionCall1Coll(function, part->collation,
									ObjectIdGetDatum(part->operand_type)));
}

static Oid
hash_function_for(const ShapePart *part)
{
	CatCList *uses =
		SearchSysCacheList1(AMOPOPID, ObjectIdGetDatum(part->equality));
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

/* Returns why the part cannot be hashed, or NULL. */
static const char *
lay_out_part(const ShapePart *part, PartLayout *layout)
{
	Oid type = part->operand_type;
	Oid stored_type = type == NAMEOID ? CSTRINGOID : type;

	get_typlenbyvalalign(stored_type, &layout->length, &layout->by_value,
						 &layout->alignment);
	layout->padded = type == BPCHAROID;
	if (has_equal_images(part))
		return NULL;

	/* Other types' hash functions pay no heed to the collation. */
	if (OidIsValid(part->collation) && type != TEXTOID && type != BPCHAROID &&
		!get_collation_isdeterministic(part->collation))
		return psprintf(
			"type %s cannot be hashed under a nondeterministic collation",
			format_type_be(type));

	layout->collation = part->collation;
	layout->hash_function = hash_function_for(part);
	if (!OidIsValid(layout->hash_function) || stored_type != type)
		return psprintf("no hash function agrees with its equality for type %s",
						format_type_be(type));
	return NULL;
}

static void
read_part(IndexShape *shape, int number, Node *expression, Oid class,
		  Oid collation)
{
	ShapePart *part = &shape->parts[number];
	const char *unhashable;

	part->expression = (Expr *) replace_vars(expression, shape);
	part->family = get_opclass_family(class);
	part->operand_type = get_opclass_input_type(class);
	part->equality =
		get_opfamily_member(part->family, part->operand_type,
							part->operand_type, BTEqualStrategyNumber);
	part->equality_function = get_opcode(part->equality);
	part->collation = collation;

	if (!OidIsValid(part->equality) ||
		(get_typtype(part->operand_type) == TYPTYPE_PSEUDO &&
		 part->operand_type != ANYENUMOID))
		shape->unsupported = psprintf("keys of type %s are not supported",
									  format_type_be(exprType(expression)));
	else if ((unhashable = lay_out_part(part, &shape->layout.parts[number])))
		shape->unhashable = unhashable;
}

static void
read_key(IndexShape *shape, HeapTuple index_row)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(index_row);
	List *expressions = read_tree(index_row, Anum_pg_index_indexprs);
	Oid *classes = read_oids(index_row, Anum_pg_index_indclass);
	Oid *collations = read_oids(index_row, Anum_pg_index_indcollation);
	int expressions_used = 0;

	shape->columns = palloc(sizeof(ShapeColumn));
	shape->parts = palloc0(index->indnkeyatts * sizeof(ShapePart));
	shape->layout.part_count = index->indnkeyatts;
	for (int i = 0; i < index->indnkeyatts; i++)
	{
		AttrNumber number = index->indkey.values[i];

		read_part(shape, i,
				  number != 0 ? column_var(shape->table, number)
							  : list_nth(expressions, expressions_used++),
				  classes[i], collations[i]);
	}
	shape->key_column_count = shape->column_count;
	shape->predicate = (Expr *) replace_vars(
		read_tree(index_row, Anum_pg_index_indpred), shape);

	if (shape->key_column_count == 0 && shape->unsupported == NULL)
		shape->unsupported = "its key reads no column";
}

static IndexShape *
shape_of_row(HeapTuple index_row)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(index_row);
	HeapTuple class_row =
		SearchSysCache1(RELOID, ObjectIdGetDatum(index->indexrelid));
	Form_pg_class class;
	IndexShape *shape;

	if (!HeapTupleIsValid(class_row))
		return NULL;
	class = (Form_pg_class) GETSTRUCT(class_row);

	shape = palloc0(sizeof(IndexShape));
	shape->index = index->indexrelid;
	shape->table = index->indrelid;
	shape->name = pstrdup(NameStr(class->relname));
	shape->unique = index->indisunique;
	shape->valid = index->indisvalid;
	shape->ready = index->indisready;
	if (class->relam == BTREE_AM_OID)
		read_key(shape, index_row);
	else
		shape->unsupported = "it is not a B-tree";
	ReleaseSysCache(class_row);
	return shape;
}

/* Returns NULL if the index does not exist. */
IndexShape *
shape_of_index(Oid index)
{
	HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));

	return HeapTupleIsValid(row) ? shape_of_row(row) : NULL;
}

static int
compare_ages(const ListCell *a, const ListCell *b)
{
	return oid_cmp(&((IndexShape *) lfirst(a))->index,
				   &((IndexShape *) lfirst(b))->index);
}

/* Copies of the table's rows in pg_index, all from one scan */
static List *
index_rows(Oid table)
{
	Relation catalog = table_open(IndexRelationId, AccessShareLock);
	List *rows = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_index_indrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(table));
	scan =
		systable_beginscan(catalog, IndexIndrelidIndexId, true, NULL, 1, &key);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
		rows = lappend(rows, heap_copytuple(row));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return rows;
}

/* Without a lock on the table, an index may be gone by the time it is named. */
List *
shape_index_names(Oid table)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, index_rows(table))
	{
		HeapTuple row = lfirst(cell);
		char *name = get_rel_name(((Form_pg_index) GETSTRUCT(row))->indexrelid);

		if (name != NULL)
			names = lappend(names, name);
	}
	return names;
}

/*
 * The table's indexes that can be looked up, oldest first.
 *
 * REINDEX CONCURRENTLY makes one index valid and another invalid under our
 * lock.  One scan sees exactly one of them; the syscache might see neither.
 */
List *
shape_of_valid_indexes(Oid table)
{
	List *shapes = NIL;
	ListCell *cell;

	foreach (cell, index_rows(table))
	{
		HeapTuple row = lfirst(cell);
		IndexShape *shape = ((Form_pg_index) GETSTRUCT(row))->indisvalid
								? shape_of_row(row)
								: NULL;

		if (shape != NULL && shape->unsupported == NULL)
			shapes = lappend(shapes, shape);
	}
	list_sort(shapes, compare_ages);
	return shapes;
}

/* As String nodes */
List *
shape_key_column_names(const IndexShape *shape)
{
	List *names = NIL;

	for (int i = 0; i < shape->key_column_count; i++)
		names = lappend(names, makeString(shape->columns[i].name));
	return names;
}

/* Of its table or index, quoted for SQL */
char *
shape_qualified_name(Oid relation)
{
	return quote_qualified_identifier(
		get_namespace_name(get_rel_namespace(relation)),
		get_rel_name(relation));
}

/* For a message */
char *
shape_list_key_columns(const IndexShape *shape)
{
	StringInfoData list;

	initStringInfo(&list);
	for (int i = 0; i < shape->key_column_count; i++)
		appendStringInfo(&list, "%s%s", i > 0 ? ", " : "",
						 quote_identifier(shape->columns[i].name));
	return list.data;
}

static void
append_family_name(StringInfo text, Oid family)
{
	HeapTuple row = SearchSysCache1(OPFAMILYOID, ObjectIdGetDatum(family));

	if (!HeapTupleIsValid(row))
		elog(ERROR, "cache lookup failed for operator family %u", family);
	appendStringInfoString(
		text, NameStr(((Form_pg_opfamily) GETSTRUCT(row))->opfname));
	ReleaseSysCache(row);
}

/*
 * A digest of the index's definition that depends on no OID, and on no name of
 * a table, column or index, so that it survives renames and a restore.
 */
char *
shape_signature(const IndexShape *shape)
{
	static const char *const fixed_settings[][2] = {
		{"search_path", "pg_catalog"},
		{"quote_all_identifiers", "off"},
		{"standard_conforming_strings", "on"},
		{"DateStyle", "ISO"},
		{"TimeZone", "UTC0"},
	};
	int settings_level = NewGUCNestLevel();
	StringInfoData text;

	for (size_t i = 0; i < lengthof(fixed_settings); i++)
		set_config_option(fixed_settings[i][0], fixed_settings[i][1],
						  PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
						  false);

	initStringInfo(&text);
	appendStringInfoString(&text, shape->unique ? "unique" : "");
	for (int i = 0; i < shape->layout.part_count; i++)
	{
		const ShapePart *part = &shape->parts[i];

		appendStringInfo(
			&text, ",%s %s ",
			deparse_expression((Node *) part->expression, NIL, false, false),
			OidIsValid(part->collation) ? get_collation_name(part->collation)
										: "");
		append_family_name(&text, part->family);
	}
	if (shape->predicate != NULL)
		appendStringInfo(
			&text, " where %s",
			deparse_expression((Node *) shape->predicate, NIL, false, false));
	AtEOXact_GUC(true, settings_level);

	return psprintf("%08x", hash_bytes((unsigned char *) text.data, text.len));
}

static int
column_of(Expr *expression)
{
	while (IsA(expression, RelabelType))
		expression = ((RelabelType *) expression)->arg;
	return IsA(expression, Param) ? ((Param *) expression)->paramid - 1 : -1;
}

/* Turkish collations, for one, do not turn "I" into "i". */
static bool
lowers_ascii_plainly(Oid collation)
{
	char ascii[127];

	for (size_t i = 0; i < sizeof(ascii); i++)
		ascii[i] = (char) (i + 1);
	return OidIsValid(collation) &&
		   strcmp(str_tolower(ascii, sizeof(ascii), collation),
				  asc_tolower(ascii, sizeof(ascii))) == 0;
}

/* Readies the expressions for running, which may run parts of them already. */
void
shape_compile(IndexShape *shape)
{
	for (int i = 0; i < shape->layout.part_count; i++)
	{
		ShapePart *part = &shape->parts[i];
		FuncExpr *call;

		part->compiled = expression_planner(part->expression);
		part->plain_column = column_of(part->compiled);
		part->lower_column = -1;

		call = (FuncExpr *) part->compiled;
		if (IsA(call, FuncExpr) && call->funcid == F_LOWER_TEXT &&
			lowers_ascii_plainly(call->inputcollid))
			part->lower_column = column_of(linitial(call->args));
	}

	/* Simplified as the relcache does it, to meet no error that it avoids */
	if (shape->predicate != NULL)
		shape->compiled_predicate = expression_planner(canonicalize_qual(
			(Expr *) eval_const_expressions(NULL, (Node *) shape->predicate),
			false));
}
