CREATE TABLE "User" ("id" SERIAL PRIMARY KEY, "username" TEXT NOT NULL);
CREATE UNIQUE INDEX "User_username_key" ON "User" ("username");
