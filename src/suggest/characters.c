/*
 * characters.c
 *		Trimming and cutting text in the database's encoding, for a reader.
 *
 * What a reader sees as one character can be many code points, and PostgreSQL
 * lacks the properties that tell (Unicode Standard Annex 29).  So we cut only
 * before white space, and between two code points that are known not to join.
 * One that is not listed here costs a place to cut, and never splits a
 * character.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"

#include "suggest/characters.h"

#define REPLACEMENT_CHARACTER 0xFFFD

static inline bool
between(pg_wchar code, pg_wchar first, pg_wchar last)
{
	return code >= first && code <= last;
}

static bool
is_space(pg_wchar code)
{
	return code == ' ' || between(code, '\t', '\r') || code == 0x85 ||
		   code == 0xA0 || code == 0x1680 || between(code, 0x2000, 0x200A) ||
		   between(code, 0x2028, 0x2029) || code == 0x202F || code == 0x205F ||
		   code == 0x3000;
}

/* Latin to Hebrew, Arabic's letters and vowels, kana and Han, and Hangul */
static bool
is_in_simple_script(pg_wchar code)
{
	return between(code, ' ', 0x05FF) || between(code, 0x0620, 0x06D3) ||
		   between(code, 0x1E00, 0x1FFF) || between(code, 0x3041, 0x9FFF) ||
		   between(code, 0xAC00, 0xD7A3) || code == REPLACEMENT_CHARACTER;
}

/* True for a code point that is known not to join the one before it. */
static bool
begins_character(pg_wchar code)
{
	unsigned char utf8[MAX_MULTIBYTE_CHAR_LEN + 1] = {0};

	/* The letters of Devanagari to Malayalam, and of Thai and Lao */
	if (between(code, 0x0900, 0x0D7F))
		return between(code & 0x7F, 0x05, 0x39);
	if (between(code, 0x0E00, 0x0EFF))
		return between(code & 0x7F, 0x01, 0x2E) ||
			   between(code & 0x7F, 0x40, 0x44);
	/* Flags and emoji, but for the skin tones */
	if (between(code, 0x1F1E6, 0x1FAFF))
		return !between(code, 0x1F3FB, 0x1F3FF);
	return is_in_simple_script(code) &&
		   pg_encoding_dsplen(PG_UTF8, (char *) unicode_to_utf8(code, utf8)) >
			   0;
}

/* True for a code point that is known not to join the one after it. */
static bool
may_end_character(pg_wchar code)
{
	/* A virama makes one character of two consonants. */
	if (between(code, 0x0900, 0x0D7F))
		return !between(code & 0x7F, 0x4D, 0x4E);
	return is_in_simple_script(code) || between(code, 0x0E00, 0x0EFF) ||
		   between(code, 0x1F300, 0x1FAFF);
}

/*
 * The encoding to read a string in.  SQL_ASCII says nothing of its bytes, which
 * are mostly UTF-8.
 */
static int
encoding_of(const char *string)
{
	int encoding = GetDatabaseEncoding();

	return encoding == PG_SQL_ASCII &&
				   pg_verify_mbstr(PG_UTF8, string, (int) strlen(string), true)
			   ? PG_UTF8
			   : encoding;
}

/*
 * The code point of the character at the start of "bytes".  "conversion" is the
 * function from its encoding to UTF-8, if there is one.
 */
static pg_wchar
code_point(const char *bytes, int encoding, Oid conversion)
{
	unsigned char utf8[MAX_MULTIBYTE_CHAR_LEN * MAX_CONVERSION_GROWTH + 1];

	if (encoding == PG_UTF8 || !IS_HIGHBIT_SET(*bytes))
		return utf8_to_unicode((const unsigned char *) bytes);
	if (OidIsValid(conversion) &&
		pg_do_encoding_conversion_buf(
			conversion, encoding, PG_UTF8, (unsigned char *) bytes,
			pg_encoding_mblen(encoding, bytes), utf8, sizeof(utf8), true) > 0)
		return utf8_to_unicode(utf8);
	return REPLACEMENT_CHARACTER;
}

/*
 * Returns a valid string without the white space at its ends.  The result
 * points into the string, and into the current memory context.
 */
TrimmedText
characters_trim(const char *string)
{
	int encoding = encoding_of(string);
	Oid conversion = encoding == PG_UTF8
						 ? InvalidOid
						 : FindDefaultConversionProc(encoding, PG_UTF8);
	const char *end = string + strlen(string);
	TrimmedText text = {.bytes = string,
						.characters =
							palloc((end - string + 1) * sizeof(Character))};
	pg_wchar previous = 0;
	int count = 0;

	for (const char *at = string, *next; at < end; at = next)
	{
		pg_wchar code = code_point(at, encoding, conversion);

		next = at + pg_encoding_mblen(encoding, at);
		if (count == 0 && is_space(code))
		{
			text.bytes = next;
			continue;
		}
		text.characters[count++] =
			(Character){(int) (at - text.bytes), is_space(code),
						is_space(code) || (may_end_character(previous) &&
										   begins_character(code))};
		previous = code;
		if (!is_space(code))
		{
			text.count = count;
			text.length = (int) (next - text.bytes);
		}
	}
	text.characters[text.count] = (Character){text.length, false, true};
	return text;
}

/*
 * The length in bytes of a prefix that has at most max_bytes, splits no
 * character and does not end in white space.  It may be 0.
 */
int
characters_clip(const TrimmedText *text, int max_bytes)
{
	const Character *characters = text->characters;
	int count = text->count;

	while (count > 0 && (characters[count].start > max_bytes ||
						 !characters[count].may_cut_before))
		count--;
	while (count > 0 && characters[count - 1].is_space)
		count--;
	return characters[count].start;
}
