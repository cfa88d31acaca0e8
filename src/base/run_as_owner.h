/*
 * run_as_owner.h
 *		Running a table's functions with its owner's rights, as VACUUM does.
 */
#ifndef RUN_AS_OWNER_H
#define RUN_AS_OWNER_H

typedef struct OwnRights
{
	Oid role;
	int security;
	int settings_level;
} OwnRights;

/* An error ends this too.  A table that is gone has no functions to run. */
extern OwnRights owner_begin(Oid table);
extern void owner_end(OwnRights own);

/* InvalidOid if the table is gone */
extern Oid owner_of(Oid table);

#endif /* RUN_AS_OWNER_H */
