import setting from "./setting.js";

export default {
	dialect: "postgresql",
	schema: "./drizzle_schema.js",
	dbCredentials: {
		host: process.env.PGHOST,
		port: Number(process.env.PGPORT),
		user: process.env.PGUSER,
		database: process.env.PGDATABASE,
		ssl: false,
	},
	...setting,
};
