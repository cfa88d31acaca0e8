// Runs schema.update().  INDEX=no leaves members_username undeclared.
import { EntitySchema, MikroORM } from "@mikro-orm/postgresql";
import setting from "./setting.js";

const id = { type: "integer", primary: true, autoincrement: false };
const note = { type: "text", nullable: true };

const orm = await MikroORM.init({
	host: process.env.PGHOST,
	port: Number(process.env.PGPORT),
	user: process.env.PGUSER,
	dbName: process.env.PGDATABASE,
	...setting,
	entities: [
		new EntitySchema({
			name: "Users",
			properties: { id, username: { type: "text", unique: true }, note },
		}),
		new EntitySchema({
			name: "Members",
			properties: { id, username: { type: "text" } },
			partitionBy: { type: "hash", expression: ["id"], partitions: 2 },
			indexes: process.env.INDEX === "no" ? [] : [{ name: "members_username", properties: ["username"] }],
		}),
	],
});
try {
	await orm.schema.update();
} finally {
	await orm.close();
}
