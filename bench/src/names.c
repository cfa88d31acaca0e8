/*
 * names.c
 *		Spells a number as a name: maria_lopez84, wolfkai7, jchen301, omar5120.
 */
#include "names.h"

#include <string.h>

#define WORDS 64

static const char *const given_names[WORDS] = {
	"ada",	   "ahmed",		"aiko",		 "alex",	"alexander", "amara",
	"ana",	   "andrea",	"ben",		 "bo",		"carlos",	 "charlotte",
	"chloe",   "chris",		"christina", "daniel",	"david",	 "diego",
	"elena",   "elizabeth", "emma",		 "eva",		"fatima",	 "felix",
	"gabriel", "grace",		"hana",		 "hugo",	"isabella",	 "ivan",
	"james",   "jo",		"john",		 "jose",	"julia",	 "kai",
	"kwame",   "laura",		"leo",		 "lucas",	"maria",	 "mark",
	"max",	   "mei",		"michael",	 "mohamed", "nina",		 "noah",
	"olivia",  "omar",		"pedro",	 "priya",	"rahul",	 "rosa",
	"sam",	   "sarah",		"sebastian", "sofia",	"thomas",	 "tom",
	"victor",  "wei",		"yuki",		 "zoe"};

static const char *const second_words[WORDS] = {
	"anderson", "art",		 "baker",	 "bear",   "brown",		"chen",
	"codes",	"cohen",	 "cool",	 "davis",  "dev",		"dragon",
	"dubois",	"fernandez", "fischer",	 "fox",	   "gamer",		"garcia",
	"gonzalez", "gupta",	 "hansen",	 "ito",	   "ivanov",	"johnson",
	"jones",	"khan",		 "kim",		 "king",   "kowalski",	"kumar",
	"lee",		"lopez",	 "martinez", "miller", "moon",		"murphy",
	"music",	"nguyen",	 "ninja",	 "novak",  "official",	"okafor",
	"park",		"patel",	 "photo",	 "pixel",  "rodriguez", "rossi",
	"santos",	"sato",		 "schmidt",	 "shadow", "silva",		"singh",
	"smith",	"star",		 "tanaka",	 "taylor", "wang",		"williams",
	"wolf",		"writes",	 "young",	 "zhang"};

#define INITIALS 16
static const char initials[INITIALS + 1] = "abcdeghjklmnprst";

typedef enum Style
{
	JOINED,
	UNDERSCORED,
	REVERSED,
	INITIAL_FIRST,
	GIVEN_ALONE
} Style;

/* The SplitMix64 generator's output function */
uint64_t
scramble(uint64_t input)
{
	uint64_t bits = (input + 1) * UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
	return bits ^ (bits >> 31);
}

/* Zero has no digits, which leaves the bare stem. */
static char *
write_digits(char *end, uint64_t value)
{
	if (value == 0)
		return end;
	end = write_digits(end, value / 10);
	*end = (char) ('0' + value % 10);
	return end + 1;
}

size_t
name_write(char *name, uint64_t number, bool taken)
{
	uint64_t pattern = number % NAME_PATTERNS;
	uint64_t given = pattern % WORDS;
	uint64_t second = pattern / WORDS % WORDS;
	char *end = name;

	/* Of two neighbouring suffixes, a coin decides which one is taken. */
	uint64_t suffix =
		number / NAME_PATTERNS * 2 + ((scramble(number) & 1) ^ taken);

	switch ((Style) (pattern / WORDS / WORDS))
	{
		case JOINED:
			end = stpcpy(stpcpy(end, given_names[given]), second_words[second]);
			break;
		case UNDERSCORED:
			end = stpcpy(stpcpy(end, given_names[given]), "_");
			end = stpcpy(end, second_words[second]);
			break;
		case REVERSED:
			end = stpcpy(stpcpy(end, second_words[second]), given_names[given]);
			break;
		case INITIAL_FIRST:
			*end++ = initials[given % INITIALS];
			end = stpcpy(end, second_words[second]);
			suffix = suffix * (WORDS / INITIALS) + given / INITIALS;
			break;
		case GIVEN_ALONE:
			end = stpcpy(end, given_names[given]);
			suffix = suffix * WORDS + second;
			break;
	}
	end = write_digits(end, suffix);
	*end = '\0';
	return (size_t) (end - name);
}

size_t
short_name_write(char *name, uint64_t number, bool taken)
{
	uint64_t letters = number * 2 + ((scramble(number) & 1) ^ taken);

	for (int i = SHORT_NAME_LENGTH - 1; i >= 0; i--, letters /= 26)
		name[i] = (char) ('a' + letters % 26);
	name[SHORT_NAME_LENGTH] = '\0';
	return SHORT_NAME_LENGTH;
}
