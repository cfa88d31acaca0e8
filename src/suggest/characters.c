/*
 * characters.c
 *		Trimming and cutting text in the database's encoding, for a reader.
 *
 * What a reader sees as one character is an extended grapheme cluster (Unicode
 * Standard Annex 29).  PostgreSQL lacks the properties that define one; it only
 * knows which code points have no width.  So we cut only before a code point
 * that is sure to start a cluster.  In doubt a cut comes earlier than it had
 * to, and never inside a cluster.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "mb/pg_wchar.h"

#include "suggest/characters.h"

#define ZERO_WIDTH_JOINER 0x200D
#define REPLACEMENT_CHARACTER 0xFFFD

/* What the code points so far mean for the next one */
typedef struct ClusterState
{
	pg_wchar previous;
	bool after_virama; /* with only marks since */
	bool in_flag;	   /* after an odd number of regional indicators */
} ClusterState;

static inline bool
between(pg_wchar code, pg_wchar first, pg_wchar last)
{
	return code >= first && code <= last;
}

/* Devanagari to Malayalam: nine blocks of 128, all laid out alike */
static inline bool
is_indic(pg_wchar code)
{
	return between(code, 0x0900, 0x0D7F);
}

/* True for a sign that joins two consonants into one character */
static bool
is_virama(pg_wchar code)
{
	return is_indic(code) ? code % 128 == 0x4D
						  : code == 0x0DCA || code == 0x1039 || code == 0x17D2;
}

static bool
is_space(pg_wchar code)
{
	return code == ' ' || between(code, '\t', '\r') || code == 0x85 ||
		   code == 0xA0 || code == 0x1680 || between(code, 0x2000, 0x200A) ||
		   between(code, 0x2028, 0x2029) || code == 0x202F || code == 0x205F ||
		   code == 0x3000;
}

/* True if the code point is surely no mark or modifier of an earlier one. */
static bool
is_base(pg_wchar code)
{
	/* Ranges in which every mark has no width */
	static const pg_wchar ranges[][2] = {
		{0x0020, 0x07FF},	/* Latin, Greek, Cyrillic, Hebrew, Arabic */
		{0x0D85, 0x0DC6},	/* Sinhala letters */
		{0x0E01, 0x0E32},	/* Thai, up to the vowel AM */
		{0x0E34, 0x0EB2},	/* Thai, and Lao up to its AM */
		{0x0EB4, 0x0F3D},	/* Lao, Tibetan signs */
		{0x0F40, 0x0F6C},	/* Tibetan letters */
		{0x1000, 0x102A},	/* Myanmar letters */
		{0x10A0, 0x115F},	/* Georgian, Hangul leading consonants */
		{0x1200, 0x16FF},	/* Ethiopic to Runic */
		{0x1780, 0x17B3},	/* Khmer letters */
		{0x1D00, 0x200A},	/* more Latin and Greek, spaces */
		{0x2010, 0x302D},	/* punctuation, symbols */
		{0x3030, 0xA7FF},	/* kana, Han, Yi */
		{0xAC00, 0xD7A3},	/* Hangul syllables */
		{0xE000, 0xFF9D},	/* compatibility forms, up to the voicing marks */
		{0xFFA0, 0xFFFD},	/* the rest of them */
		{0x1D400, 0x1D7FF}, /* mathematical letters */
		{0x1F000, 0x1F3FA}, /* emoji, up to the skin tones */
		{0x1F400, 0x3FFFF}, /* emoji, more Han */
	};
	unsigned char utf8[MAX_MULTIBYTE_CHAR_LEN + 1] = {0};

	if (is_indic(code))
		return between(code % 128, 0x05, 0x39);
	if (pg_encoding_dsplen(PG_UTF8, (char *) unicode_to_utf8(code, utf8)) <= 0)
		return false;
	for (size_t i = 0; i < lengthof(ranges); i++)
	{
		if (between(code, ranges[i][0], ranges[i][1]))
			return true;
	}
	return false;
}

/* True if the code point may belong with whatever follows it. */
static bool
may_join_next(pg_wchar code)
{
	/* The ranges hold signs that are written before a number or a letter. */
	return code == ZERO_WIDTH_JOINER || between(code, 0x0600, 0x0605) ||
		   code == 0x06DD || code == 0x070F || between(code, 0x0890, 0x08E2) ||
		   code == 0x0D4E || between(code, 0x11000, 0x11FFF);
}

/* True if a Hangul leading consonant is followed by more of its syllable. */
static bool
continues_hangul(pg_wchar previous, pg_wchar code)
{
	return (between(previous, 0x1100, 0x115F) ||
			between(previous, 0xA960, 0xA97F)) &&
		   (between(code, 0x1100, 0x115F) || between(code, 0xAC00, 0xD7A3));
}

/* True if the next code point surely starts a cluster.  Advances the state. */
static bool
starts_cluster(ClusterState *state, pg_wchar code)
{
	bool base = is_base(code);
	bool regional_indicator = between(code, 0x1F1E6, 0x1F1FF);
	bool joined = may_join_next(state->previous) ||
				  continues_hangul(state->previous, code) ||
				  (state->after_virama && between(code, 0x0900, 0x17FF)) ||
				  (state->in_flag && regional_indicator);

	state->previous = code;
	state->after_virama = is_virama(code) || (state->after_virama && !base);
	state->in_flag = regional_indicator && !state->in_flag;
	return base && !joined;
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
	ClusterState state = {0};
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
						starts_cluster(&state, code)};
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
 * The length in bytes of a prefix that has at most max_bytes, is made of whole
 * clusters and does not end in white space.  It may be 0.
 */
int
characters_clip(const TrimmedText *text, int max_bytes)
{
	const Character *characters = text->characters;
	int count = text->count;

	while (count > 0 && (characters[count].start > max_bytes ||
						 !characters[count].starts_cluster))
		count--;
	while (count > 0 && characters[count - 1].is_space)
		count--;
	return characters[count].start;
}
