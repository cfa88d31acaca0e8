/*
 * snapshot_renew.h
 *		Renewing a snapshot that is older than a statement's locks.
 */
#ifndef SNAPSHOT_RENEW_H
#define SNAPSHOT_RENEW_H

#include "nodes/execnodes.h"

/* Advances with each call of snapshot_renew() */
extern uint64 snapshot_renewals;

extern bool snapshot_is_renewable(const EState *executor);
extern void snapshot_renew(Snapshot snapshot);

#endif /* SNAPSHOT_RENEW_H */
