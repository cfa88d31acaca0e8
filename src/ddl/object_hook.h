/*
 * object_hook.h
 *		Invalidating a filter before DDL can let a row bypass its trigger.
 */
#ifndef OBJECT_HOOK_H
#define OBJECT_HOOK_H

extern void object_hook_init(void);
extern void object_hook_invalidate(Oid trigger);

#endif /* OBJECT_HOOK_H */
