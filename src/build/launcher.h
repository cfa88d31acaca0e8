/*
 * launcher.h
 *		The process that sends workers to the databases that need one.
 */
#ifndef LAUNCHER_H
#define LAUNCHER_H

extern void launcher_register(void);

#endif /* LAUNCHER_H */
