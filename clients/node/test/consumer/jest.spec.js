const { checkNames } = require("./plain.js");

test("the client works in Jest's sandbox", async () => {
  expect(await checkNames()).toEqual([
    { taken: true, source: "database" },
    { taken: false, source: "local" },
  ]);
}, 60_000);
