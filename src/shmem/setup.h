/*
 * setup.h
 *		Requesting and initializing shared memory at server start.
 */
#ifndef SETUP_H
#define SETUP_H

extern void shmem_setup_init(void);

#endif /* SETUP_H */
