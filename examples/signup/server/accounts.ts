// Checking names and signing up: the part that an application would copy.

import type pg from "pg";
import type { Answer, CopyState, LocalFilter } from "username-bloom";
import { brokenRule, normalName } from "./names.js";

const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/i;

export class InvalidInputError extends Error {}

export interface Verdict extends Answer {
  name: string;
  suggestions: string[];
}

export interface SignUp {
  name: string;
  /** Whether the name is now the visitor's */
  created: boolean;
  /** An earlier attempt made the account. Its name may not be the one asked for now. */
  earlier: boolean;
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

  /** Names that were offered before, and are still free, are offered again. */
  async check(
    input: unknown,
    offered: string[],
    signal: AbortSignal,
  ): Promise<Verdict> {
    const name = validName(input);
    const answer = await this.filter.check(name, { signal });
    if (!answer.taken) return { name, ...answer, suggestions: [] };

    const names = offered.map(validName);
    const taken = await this.filter.maybeTakenEach(names, { signal });
    const kept = names.filter((_, n) => !taken[n]);
    const suggestions =
      kept.length > 0 ? kept : await this.filter.suggest(name, { signal });
    return { name, ...answer, suggestions };
  }

  /**
   * "Free" reserves nothing, so there is no check here: the unique index decides.
   * A token makes at most one account, so it is safe to send again after a lost reply.
   */
  async signUp(input: unknown, token: unknown): Promise<SignUp> {
    const name = validName(input);
    const { rowCount } = await this.pool.query(
      "INSERT INTO users (username, signup_token) VALUES ($1, $2) ON CONFLICT DO NOTHING",
      [name, validToken(token)],
    );
    // Not part of the INSERT, whose snapshot lacks a row that it had to wait for.
    const earlier = rowCount ? null : await this.accountWith(token);
    this.filter.markTaken(earlier?.name ?? name);
    return earlier ?? { name, created: !!rowCount, earlier: false };
  }

  /** The account that a token has made, if any */
  async accountWith(token: unknown): Promise<SignUp | null> {
    const { rows } = await this.pool.query<{ name: string }>(
      "SELECT username AS name FROM users WHERE signup_token = $1",
      [validToken(token)],
    );
    return rows[0] ? { ...rows[0], created: true, earlier: true } : null;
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
}

function validToken(token: unknown = null): string | null {
  if (token === null || (typeof token === "string" && UUID.test(token))) {
    return token;
  }
  throw new InvalidInputError("The token must be a random UUID.");
}

function validName(input: unknown): string {
  const name = normalName(input);
  const rule = brokenRule(name);
  if (rule) throw new InvalidInputError(rule);
  return name;
}
