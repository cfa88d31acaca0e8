/*
 * journal.h
 *		The hashes most recently added to each filter that has been exported.
 */
#ifndef JOURNAL_H
#define JOURNAL_H

#define JOURNAL_ENTRIES 32768

extern Size journal_shmem_size(void);
extern void journal_shmem_init(void);

extern void journal_append(int slot, uint64 hash);
extern uint64 journal_position(int slot);
extern bool journal_read(int slot, uint64 from, uint64 to, uint64 *hashes);

#endif /* JOURNAL_H */
