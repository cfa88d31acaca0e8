/*
 * rename.h
 *		Keeping the names in registrations up to date.
 */
#ifndef RENAME_H
#define RENAME_H

extern void rename_init(void);

#endif /* RENAME_H */
