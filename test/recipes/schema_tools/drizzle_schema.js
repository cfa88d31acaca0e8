// INDEX=no leaves members_username undeclared.
import { index, integer, pgTable, text } from "drizzle-orm/pg-core";

export const users = pgTable("users", {
	id: integer().primaryKey(),
	username: text().notNull().unique("users_username_unique"),
	note: text(),
});

export const members = pgTable(
	"members",
	{ id: integer().primaryKey(), username: text().notNull() },
	(table) => (process.env.INDEX === "no" ? [] : [index("members_username").on(table.username)]),
);
