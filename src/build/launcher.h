/*
 * launcher.h
 *		The process that starts a worker for each database that needs one.
 */
#ifndef LAUNCHER_H
#define LAUNCHER_H

extern void launcher_register(void);

#endif /* LAUNCHER_H */
