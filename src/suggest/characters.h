/*
 * characters.h
 *		Trimming and cutting text in the database's encoding, for a reader.
 */
#ifndef CHARACTERS_H
#define CHARACTERS_H

/* One Unicode code point of a string */
typedef struct Character
{
	int start; /* its offset in bytes */
	bool is_space;
	bool may_cut_before;
} Character;

/* A string without leading or trailing white space */
typedef struct TrimmedText
{
	const char *bytes;
	int length;
	int count;
	Character *characters; /* "count" of them, and one that marks the end */
} TrimmedText;

extern TrimmedText characters_trim(const char *string);
extern int characters_clip(const TrimmedText *text, int max_bytes);

#endif /* CHARACTERS_H */
