// Prints those of its arguments that Prisma Client finds, one query for each.

import { PrismaPg } from "@prisma/adapter-pg";
import { PrismaClient } from "@prisma/client";

const prisma = new PrismaClient({ adapter: new PrismaPg({}) });

for (const username of process.argv.slice(2)) {
  if (await prisma.user.findUnique({ where: { username } }))
    console.log(username);
}
await prisma.$disconnect();
