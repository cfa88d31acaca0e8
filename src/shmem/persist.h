/*
 * persist.h
 *		Carrying filters over a clean restart.
 */
#ifndef PERSIST_H
#define PERSIST_H

/* Loads the saved filters, and has them saved again at shutdown. */
extern void persist_start(void);

#endif /* PERSIST_H */
