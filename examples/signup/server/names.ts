// The rules for names. The server enforces them; the page loads this file too, to answer sooner.
//
// They do not catch look-alikes: "ada" with a Cyrillic "а" is another name.

const MAX_LENGTH = 30;

/** Unicode counts some invisible characters as letters or marks, and calls them ignorable. */
const FORBIDDEN =
  /[^\p{L}\p{M}\p{N}._-]|\p{Default_Ignorable_Code_Point}|(?<![\p{L}\p{M}])\p{M}/u;

/** Fillers, blanks and joiners that Unicode counts as letters or marks, yet not as ignorable */
const BLANK =
  /\u2d7f|\u{1107f}|\u{13440}|\u{13441}|\u{13442}|\u{16fe4}|\u{1bc9d}/u;

/** Words for the forbidden characters that cannot be shown. The first match counts. */
const DESCRIPTIONS: [RegExp, string][] = [
  [/\t/, "a tab"],
  [/\u00a0/, "a no-break space"],
  [/\u00ad/, "a soft hyphen"],
  [/\u200b/, "a zero-width space"],
  [/[\n\r\p{Zl}\p{Zp}]/u, "a line break"],
  [/\p{Zs}/u, "a space"],
  [/\p{Cc}/u, "a control character"],
  [/\p{Bidi_Control}/u, "an invisible text direction mark"],
  [/[\p{Default_Ignorable_Code_Point}\p{Cf}]/u, "an invisible character"],
  [BLANK, "a blank or a filler"],
  [/\p{M}/u, "an accent without a letter"],
  [/\p{C}/u, "an unknown character"],
];

/** The form in which a name is checked and stored */
export function normalName(input: unknown): string {
  return typeof input === "string" ? input.trim().normalize() : "";
}

/** Says which rule a name in normal form breaks, if any. */
export function brokenRule(name: string): string | undefined {
  if (name === "") return "Enter a username.";
  if ([...name].length > MAX_LENGTH) {
    return `Use at most ${MAX_LENGTH} characters.`;
  }
  const [forbidden] = FORBIDDEN.exec(name) ?? BLANK.exec(name) ?? [];
  if (forbidden) return `A username cannot contain ${describe(forbidden)}.`;
  return /[\p{L}\p{N}]/u.test(name)
    ? undefined
    : "Use at least one letter or digit.";
}

function describe(character: string): string {
  const [, words = `“${character}”`] =
    DESCRIPTIONS.find(([pattern]) => pattern.test(character)) ?? [];
  const hex = character.codePointAt(0)?.toString(16).toUpperCase() ?? "";
  return /[ -~]/.test(character)
    ? words
    : `${words} (U+${hex.padStart(4, "0")})`;
}
