/*
 * rename_hook.h
 *		Updating a filter's trigger arguments when a column or index is renamed.
 */
#ifndef RENAME_HOOK_H
#define RENAME_HOOK_H

extern void rename_hook_init(void);

#endif /* RENAME_HOOK_H */
