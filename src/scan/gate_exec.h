/*
 * gate_exec.h
 *		Preparing a statement's gated scans when its executor has started.
 */
#ifndef GATE_EXEC_H
#define GATE_EXEC_H

#include "executor/execdesc.h"

/* Says why a scan has no gate, or returns NULL if nothing is to be said. */
typedef const char *(*ObjectionFinder)(PlannedStmt *statement, Plan *scan);

extern void gate_exec_start(QueryDesc *query, ObjectionFinder find_objection);

#endif /* GATE_EXEC_H */
