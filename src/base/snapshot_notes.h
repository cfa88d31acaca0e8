/*
 * snapshot_notes.h
 *		Noting on an MVCC snapshot what has happened since it was taken.
 */
#ifndef SNAPSHOT_NOTES_H
#define SNAPSHOT_NOTES_H

#include "storage/lmgr.h"
#include "utils/snapmgr.h"

/*
 * The notes are bits of speculativeToken, which only a dirty snapshot uses.
 * They last as long as the snapshot, and its copies inherit them.
 */
typedef enum SnapshotNote
{
	SNAPSHOT_WAS_USED = 1,	   /* by a statement's executor */
	SNAPSHOT_PREDATES_WAIT = 2 /* for a lock, whose holder may have committed */
} SnapshotNote;

static inline void
snapshot_add_note(Snapshot snapshot, SnapshotNote note)
{
	if (snapshot != NULL && IsMVCCSnapshot(snapshot))
		snapshot->speculativeToken |= note;
}

static inline bool
snapshot_has_note(Snapshot snapshot, SnapshotNote note)
{
	return IsMVCCSnapshot(snapshot) && (snapshot->speculativeToken & note) != 0;
}

static inline void
snapshot_remove_note(Snapshot snapshot, SnapshotNote note)
{
	snapshot->speculativeToken &= ~(uint32) note;
}

/* LockRelationOid(), for a lock that plain SQL takes before its snapshot */
static inline void
lock_after_snapshot(Oid relid, LOCKMODE mode)
{
	if (ConditionalLockRelationOid(relid, mode))
		return;
	LockRelationOid(relid, mode);
	if (ActiveSnapshotSet())
		snapshot_add_note(GetActiveSnapshot(), SNAPSHOT_PREDATES_WAIT);
}

#endif /* SNAPSHOT_NOTES_H */
