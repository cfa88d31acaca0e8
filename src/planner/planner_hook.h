/*
 * planner_hook.h
 *		The hooks that run around and inside the planner, and that start a plan.
 */
#ifndef PLANNER_HOOK_H
#define PLANNER_HOOK_H

extern void planner_hook_init(void);

#endif /* PLANNER_HOOK_H */
