/*
 * arg_cast.c
 *		Converting a lookup's argument to the type of a table column.
 *
 * The argument is to be compared, not stored.  So it is cast to the column's
 * base type with no length limit and no domain check, which would truncate it
 * or raise an error where a comparison just finds nothing.  It is cast whatever
 * type the client bound it as, since comparing as text would make citext
 * case-sensitive.  The type "name" does truncate silently, but so would an
 * INSERT.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "key/arg_cast.h"

static inline bool
is_plain_string(Oid type)
{
	return type == TEXTOID || type == VARCHAROID;
}

static inline bool
is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

/*
 * The expression that casts a CaseTestExpr of one base type to another, or NULL
 * if a lookup allows no such cast
 */
Node *
arg_cast_expression(Oid from, Oid to)
{
	CaseTestExpr *input = makeNode(CaseTestExpr);

	input->typeId = from;
	input->typeMod = -1;
	input->collation = get_typcollation(from);

	/* Like a literal, a string may be cast to any type. */
	return coerce_to_target_type(NULL, (Node *) input, from, to, -1,
								 TypeCategory(from) == TYPCATEGORY_STRING
									 ? COERCION_EXPLICIT
									 : COERCION_IMPLICIT,
								 COERCE_IMPLICIT_CAST, -1);
}

/* Sets up the cast expression, unless the types are binary-coercible. */
static void
prepare_cast(ArgCast *arg_cast, Oid from, const TableColumn *column)
{
	Node *cast = arg_cast_expression(from, arg_cast->to);

	if (cast == NULL)
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg(
				"a value of type %s cannot stand for column \"%s\" of type %s",
				format_type_be(from), column->name,
				format_type_be(column->type)),
			errhint(
				"Pass the values in the order in which the index reads its columns, with casts if needed."));
	if (IsA(cast, RelabelType) &&
		IsA(((RelabelType *) cast)->arg, CaseTestExpr))
		return;

	assign_expr_collations(NULL, cast);
	arg_cast->cast = ExecInitExpr((Expr *) cast, NULL);
	arg_cast->cast_context = CreateStandaloneExprContext();
	arg_cast->needed = true;
}

/*
 * Prepares to convert values of type "from" for the column, or raises an error
 * if there is no cast.  Allocates in the current memory context, which must
 * last as long as *arg_cast.
 */
void
arg_cast_init(ArgCast *arg_cast, Oid from, const TableColumn *column)
{
	Oid to = column->base_type;

	if (from != to && !is_plain_string(from))
		from = getBaseType(from);
	*arg_cast = (ArgCast){.from = from, .to = to, .needed = from == UNKNOWNOID};

	if (from == UNKNOWNOID)
		from = TEXTOID;
	if (from == to || (is_plain_string(from) && is_plain_string(to)))
		return;
	if (is_integer(from) && is_integer(to))
		arg_cast->needed = true;
	else
		prepare_cast(arg_cast, from, column);
}

/* Converts between integer types.  Returns false if the value does not fit. */
static bool
convert_integer(const ArgCast *arg_cast, Datum *value)
{
	int64 number = arg_cast->from == INT8OID   ? DatumGetInt64(*value)
				   : arg_cast->from == INT4OID ? DatumGetInt32(*value)
											   : DatumGetInt16(*value);

	if (arg_cast->to == INT8OID)
	{
		*value = Int64GetDatum(number);
		return true;
	}
	*value = Int32GetDatum((int32) number);
	return arg_cast->to == INT4OID ? number == (int32) number
								   : number == (int16) number;
}

/* The part of arg_cast_apply() for a non-null value that needs converting */
bool
arg_cast_apply_slow_path(const ArgCast *arg_cast, NullableDatum *value)
{
	Assert(arg_cast->needed && !value->isnull);
	if (arg_cast->from == UNKNOWNOID)
		value->value = CStringGetTextDatum(DatumGetCString(value->value));
	else if (arg_cast->cast == NULL)
		return convert_integer(arg_cast, &value->value);

	if (arg_cast->cast != NULL)
	{
		arg_cast->cast_context->caseValue_datum = value->value;
		arg_cast->cast_context->caseValue_isNull = false;
		value->value = ExecEvalExpr(arg_cast->cast, arg_cast->cast_context,
									&value->isnull);
	}
	return true;
}
