/*
 * executor_hook.h
 *		The hooks that run around each planned statement.
 */
#ifndef EXECUTOR_HOOK_H
#define EXECUTOR_HOOK_H

extern void executor_hook_init(void);

#endif /* EXECUTOR_HOOK_H */
