/*
 * read_ahead.h
 *		Reading a nested loop's outer rows early, to prefetch the filter's bits.
 */
#ifndef READ_AHEAD_H
#define READ_AHEAD_H

#include "nodes/execnodes.h"

extern void read_ahead_install(NestLoopState *join, FmgrInfo *gate);

#endif /* READ_AHEAD_H */
