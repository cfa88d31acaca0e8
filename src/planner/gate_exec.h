/*
 * gate_exec.h
 *		Preparing a statement's gated scans when its executor has started.
 */
#ifndef GATE_EXEC_H
#define GATE_EXEC_H

#include "executor/execdesc.h"

extern void gate_exec_start(QueryDesc *query);

#endif /* GATE_EXEC_H */
