/*
 * planner_hook.h
 *		The hook that runs around the planner.
 */
#ifndef PLANNER_HOOK_H
#define PLANNER_HOOK_H

extern void planner_hook_init(void);

#endif /* PLANNER_HOOK_H */
