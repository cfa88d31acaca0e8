/*
 * pause_point.h
 *		Places where a test can stop a process, in a test build only.
 */
#ifndef PAUSE_POINT_H
#define PAUSE_POINT_H

/*
 * Stops the process here if a test has asked for that.  The name says what the
 * process is about to do.  It may raise an error as CHECK_FOR_INTERRUPTS()
 * does, and must not be used under a spinlock.  Other builds compile nothing.
 */
#ifdef USE_PAUSE_POINTS
#define PAUSE_POINT(name) pause_point_reach(name)
#else
#define PAUSE_POINT(name) ((void) 0)
#endif

extern void pause_point_reach(const char *name);

#endif /* PAUSE_POINT_H */
