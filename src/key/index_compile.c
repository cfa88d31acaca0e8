/*
 * index_compile.c
 *		Preparing an index's expressions and predicate for evaluation.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"

#include "key/index_compile.h"

/* The position in IndexDef.columns if the expression is a bare column, or -1 */
static int
column_of(Expr *expression)
{
	while (IsA(expression, RelabelType))
		expression = ((RelabelType *) expression)->arg;
	return IsA(expression, Param) ? ((Param *) expression)->paramid - 1 : -1;
}

/*
 * True if lower() maps ASCII as the C locale does under this collation.
 * Turkish collations, for one, do not turn "I" into "i".
 */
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

/*
 * Plans the key expressions and the predicate, in the current memory context.
 * Constant folding may run the index's functions, as the current user.
 */
void
index_def_compile(IndexDef *def)
{
	Assert(def->unsupported == NULL);
	if (!index_def_is_built_in(def))
		def->compiled_path = pstrdup(namespace_search_path);
	for (int i = 0; i < def->layout.column_count; i++)
	{
		KeyColumn *key_column = &def->key_columns[i];
		FuncExpr *call;

		key_column->compiled = expression_planner(key_column->expression);
		key_column->plain_column = column_of(key_column->compiled);
		key_column->lower_column = -1;

		call = (FuncExpr *) key_column->compiled;
		if (IsA(call, FuncExpr) && call->funcid == F_LOWER_TEXT &&
			lowers_ascii_plainly(call->inputcollid))
			key_column->lower_column = column_of(linitial(call->args));
	}

	/*
	 * Simplify the predicate as the relcache does, so that evaluating it raises
	 * no error that the executor's own evaluation would avoid.
	 */
	if (def->predicate != NULL)
		def->compiled_predicate = expression_planner(canonicalize_qual(
			(Expr *) eval_const_expressions(NULL, (Node *) def->predicate),
			false));
}

/*
 * Returns a compiled definition that computes keys as a query would now.  That
 * is "def" itself, unless it may have inlined functions under another
 * search_path; then it is a copy in the current memory context.
 */
const IndexDef *
index_def_for_search_path(const IndexDef *def)
{
	size_t size = def->layout.column_count * sizeof(KeyColumn);
	IndexDef *copy;

	if (def->compiled_path == NULL ||
		strcmp(def->compiled_path, namespace_search_path) == 0)
		return def;
	copy = palloc(sizeof(IndexDef));
	*copy = *def;
	copy->key_columns = memcpy(palloc(size), def->key_columns, size);
	index_def_compile(copy);
	return copy;
}
