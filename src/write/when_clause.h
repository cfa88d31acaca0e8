/*
 * when_clause.h
 *		A fast path for the WHEN clause of a filter's trigger.
 */
#ifndef WHEN_CLAUSE_H
#define WHEN_CLAUSE_H

extern void when_clause_init(void);

#endif /* WHEN_CLAUSE_H */
