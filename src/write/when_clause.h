/*
 * when_clause.h
 *		A fast path for the WHEN clauses of our triggers.
 */
#ifndef WHEN_CLAUSE_H
#define WHEN_CLAUSE_H

#include "nodes/execnodes.h"

/* Makes an ExprState that does the work of a unique key's clause. */
typedef ExprState *(*UniqueClauseCompiler)(Oid index, MemoryContext context,
										   bool only_inserts);

/* Set when the library is preloaded */
extern UniqueClauseCompiler when_clause_compile_unique;

extern void when_clause_install(EState *executor);
extern void when_clause_await_partition(PlanState *top);

#endif /* WHEN_CLAUSE_H */
