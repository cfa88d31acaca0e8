/*
 * utility_hook.h
 *		The hook that runs around each utility statement.
 */
#ifndef UTILITY_HOOK_H
#define UTILITY_HOOK_H

extern void utility_hook_init(void);

#endif /* UTILITY_HOOK_H */
