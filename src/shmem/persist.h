/*
 * persist.h
 *		Saving filters at a clean shutdown, and loading them at the next start.
 */
#ifndef PERSIST_H
#define PERSIST_H

extern void persist_start(void);

#endif /* PERSIST_H */
