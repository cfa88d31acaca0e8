/*
 * run_as_owner.h
 *		Running a table's functions with its owner's rights, as VACUUM does.
 */
#ifndef RUN_AS_OWNER_H
#define RUN_AS_OWNER_H

typedef struct SavedUser
{
	Oid role;
	int security;
	int settings_level;
} SavedUser;

extern SavedUser run_as_owner_begin(Oid table);
extern void run_as_owner_end(SavedUser saved);

#endif /* RUN_AS_OWNER_H */
