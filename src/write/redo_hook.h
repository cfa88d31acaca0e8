/*
 * redo_hook.h
 *		Feeding filters from WAL replay, where no trigger fires.
 */
#ifndef REDO_HOOK_H
#define REDO_HOOK_H

#include "key/encoding.h"
#include "shmem/registry.h"

extern void redo_hook_init(void);
extern void standby_shmem_request(void);
extern void standby_shmem_init(void);

/* To be called before a build is published; "leaves" is a list of Leaf. */
extern void standby_follow(const Filter *filter, const KeyLayout *layout,
						   List *leaves);

#endif /* REDO_HOOK_H */
