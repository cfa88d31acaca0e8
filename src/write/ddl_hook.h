/*
 * guard.h
 *		Distrusting a filter before DDL can let a name past its trigger.
 */
#ifndef GUARD_H
#define GUARD_H

extern void guard_init(void);

#endif /* GUARD_H */
