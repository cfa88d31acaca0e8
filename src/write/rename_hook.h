/*
 * rename_hook.h
 *		Keeping the names in registrations up to date.
 */
#ifndef RENAME_HOOK_H
#define RENAME_HOOK_H

extern void rename_hook_init(void);

#endif /* RENAME_HOOK_H */
