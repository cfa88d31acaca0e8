/*
 * ddl_hook.h
 *		Invalidating a filter before DDL can let a row bypass its trigger.
 */
#ifndef DDL_HOOK_H
#define DDL_HOOK_H

extern void ddl_hook_init(void);

#endif /* DDL_HOOK_H */
