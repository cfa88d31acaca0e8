/*
 * redo_hook.h
 *		Adding keys to filters in WAL replay, where no trigger fires.
 */
#ifndef REDO_HOOK_H
#define REDO_HOOK_H

extern void redo_hook_init(void);

#endif /* REDO_HOOK_H */
