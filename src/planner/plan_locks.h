/*
 * plan_locks.h
 *		Locking a lookup's table when its statement is planned.
 */
#ifndef PLAN_LOCKS_H
#define PLAN_LOCKS_H

extern void plan_locks_init(void);

#endif /* PLAN_LOCKS_H */
