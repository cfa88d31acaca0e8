/*
 * index_compile.h
 *		Preparing an index's expressions and predicate for evaluation.
 */
#ifndef INDEX_COMPILE_H
#define INDEX_COMPILE_H

#include "key/index_def.h"

extern void index_def_compile(IndexDef *def);
extern const IndexDef *index_def_for_search_path(const IndexDef *def);

extern int index_def_column_of(Expr *expression);
extern bool case_mapping_is_plain(const FuncExpr *call);

#endif /* INDEX_COMPILE_H */
