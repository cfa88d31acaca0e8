/*
 * enable_hook.h
 *		Keeping a filter's trigger ENABLE ALWAYS through ENABLE TRIGGER.
 */
#ifndef ENABLE_HOOK_H
#define ENABLE_HOOK_H

extern void enable_hook_init(void);

#endif /* ENABLE_HOOK_H */
