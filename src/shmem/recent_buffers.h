/*
 * recent_buffers.h
 *		Remembering which shared buffer holds an index page.
 */
#ifndef RECENT_BUFFERS_H
#define RECENT_BUFFERS_H

#include "storage/block.h"
#include "storage/buf.h"
#include "utils/relcache.h"

extern Size recent_buffers_shmem_size(void);
extern void recent_buffers_shmem_init(void);

/* The steps to a page.  Only the last is required. */
extern void recent_buffers_prefetch(Relation index, BlockNumber block);
extern Buffer recent_buffers_guess(Relation index, BlockNumber block);
extern Buffer recent_buffers_read(Relation index, BlockNumber block);

#endif /* RECENT_BUFFERS_H */
