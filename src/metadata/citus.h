/*
 * citus.h
 *		Recognizing the tables that Citus manages, and their shards.
 */
#ifndef CITUS_H
#define CITUS_H

extern bool citus_manages_table(Oid table);
extern bool citus_is_shard(Oid table);

#endif /* CITUS_H */
