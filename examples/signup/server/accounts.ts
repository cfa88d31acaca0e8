// Checking names and signing up: the part that an application would copy.

import pg from "pg";
import type { Answer, CopyState, LocalFilter } from "username-bloom";

const MAX_NAME_LENGTH = 30;
const FORBIDDEN_CHARACTER = /[^\p{L}\p{M}\p{N}._-]/u;
const UNIQUE_VIOLATION = "23505";

export class InvalidNameError extends Error {}

export interface Verdict extends Answer {
  name: string;
  suggestions: string[];
}

export interface SignUp {
  name: string;
  created: boolean;
}

export interface Figures {
  /** Null while the filter is detached */
  filter: {
    state: string;
    names: number | null;
    sizeBytes: number | null;
    indexBytes: number;
    falsePositiveRate: number | null;
  } | null;
  copy: { state: CopyState; localAnswers: number; databaseAnswers: number };
}

export class Accounts {
  constructor(
    private readonly pool: pg.Pool,
    private readonly filter: LocalFilter,
  ) {}

  async check(input: unknown): Promise<Verdict> {
    const name = validName(input);
    const answer = await this.filter.check(name);
    const suggestions = answer.taken ? await this.suggest(name) : [];
    return { name, ...answer, suggestions };
  }

  /** "Free" reserves nothing, so there is no check here: the unique index decides. */
  async signUp(input: unknown): Promise<SignUp> {
    const name = validName(input);
    let created = true;
    try {
      await this.pool.query("INSERT INTO users (username) VALUES ($1)", [name]);
    } catch (error) {
      const lostRace =
        error instanceof pg.DatabaseError && error.code === UNIQUE_VIOLATION;
      if (!lostRace) throw error;
      created = false;
    }
    this.filter.markTaken(name);
    return { name, created };
  }

  async figures(): Promise<Figures> {
    const { rows } = await this.pool.query<NonNullable<Figures["filter"]>>(
      `SELECT state, names::float8, size_bytes::float8 AS "sizeBytes",
              pg_relation_size(index_name)::float8 AS "indexBytes",
              estimated_rate AS "falsePositiveRate"
       FROM username_bloom.filters WHERE table_name = 'users'::regclass`,
    );
    const { state, localAnswers, databaseAnswers } = this.filter.status;
    return {
      filter: rows[0] ?? null,
      copy: { state, localAnswers, databaseAnswers },
    };
  }

  private async suggest(name: string): Promise<string[]> {
    const { rows } = await this.pool.query<{ name: string }>(
      "SELECT username_suggest($1, 5) AS name",
      [name],
    );
    return rows.map((row) => row.name);
  }
}

function validName(input: unknown): string {
  const name = typeof input === "string" ? input.trim().normalize() : "";
  if (name === "") throw new InvalidNameError("Enter a username.");
  if ([...name].length > MAX_NAME_LENGTH) {
    throw new InvalidNameError(`Use at most ${MAX_NAME_LENGTH} characters.`);
  }
  const [forbidden] = FORBIDDEN_CHARACTER.exec(name) ?? [];
  if (forbidden) {
    const shown = forbidden === " " ? "a space" : JSON.stringify(forbidden);
    throw new InvalidNameError(
      `“${name}” cannot be a username: it contains ${shown}.`,
    );
  }
  return name;
}
