/*
 * pool_discard.h
 *		Returning the pool's free pages to the operating system.
 */
#ifndef POOL_DISCARD_H
#define POOL_DISCARD_H

extern void pool_discard_free_pages(void);

#endif /* POOL_DISCARD_H */
