/*
 * wal_decode.h
 *		Finding the new index entry in a B-tree's WAL record.
 */
#ifndef WAL_DECODE_H
#define WAL_DECODE_H

#include "access/itup.h"
#include "access/xlogreader.h"

extern bool wal_has_new_key(XLogReaderState *record);
extern IndexTuple wal_new_entry(XLogReaderState *record);

#endif /* WAL_DECODE_H */
