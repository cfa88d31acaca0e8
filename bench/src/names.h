/*
 * names.h
 *		An endless, numbered supply of names such as people choose.
 *
 * A population of N holds the taken names 0 to N - 1.  No two numbers give the
 * same name, and no free name is ever taken, so every answer is known in
 * advance.  Free name n has the stem of taken name n and sorts near it.
 */
#ifndef NAMES_H
#define NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Room for any name and its terminator */
#define NAME_BYTES 40

/* Numbers that are equal modulo this differ only in their closing digits. */
#define NAME_PATTERNS (5 * 64 * 64)

/* Writes a terminated string and returns its length. */
extern size_t name_write(char *name, uint64_t number, bool taken);

/*
 * The same for a supply whose names are in the order of their numbers, and are
 * the longest that fit the smallest heap and index tuples.
 */
#define SHORT_NAME_LENGTH 7
#define SHORT_NAMES 4015905088ULL /* half of 26 to that power */
extern size_t short_name_write(char *name, uint64_t number, bool taken);

/* A repeatable random number for each input */
extern uint64_t scramble(uint64_t input);

#endif /* NAMES_H */
