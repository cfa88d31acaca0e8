// The page's files and its four JSON routes.

import { readFile } from "node:fs/promises";
import { createServer, type IncomingMessage, type Server } from "node:http";
import { type Accounts, InvalidInputError } from "./accounts.js";

const MAX_BODY_BYTES = 1024;
const LOOPBACK_HOST = /^(127\.0\.0\.1|localhost)(:\d+)?$/;

interface Reply {
  status: number;
  type: string;
  body: string;
}

class RequestError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** The page waits `pageDeadline` milliseconds for each reply. */
export function signUpServer(accounts: Accounts, pageDeadline: number): Server {
  return createServer(async (request, response) => {
    // The page hangs up on a check that newer text has superseded.
    const hungUp = new AbortController();
    response.on("close", () => hungUp.abort(new RequestError(499, "Hung up.")));
    const { status, type, body } = await route(
      accounts,
      pageDeadline,
      request,
      hungUp.signal,
    ).catch(errorReply);
    response.writeHead(status, {
      "Content-Type": `${type}; charset=utf-8`,
      "Content-Security-Policy":
        "default-src 'self'; img-src data:; frame-ancestors 'none'",
      "X-Content-Type-Options": "nosniff",
      "Cache-Control": "no-store",
    });
    response.end(body);
  });
}

async function route(
  accounts: Accounts,
  pageDeadline: number,
  request: IncomingMessage,
  hungUp: AbortSignal,
): Promise<Reply> {
  // Another site can point its own host name at the loopback address.
  if (!LOOPBACK_HOST.test(request.headers.host ?? "")) {
    throw new RequestError(
      403,
      "This example answers only as 127.0.0.1 or localhost.",
    );
  }
  const [path, ...query] = (request.url ?? "").split("?");
  switch (`${request.method} ${path}`) {
    case "GET /": {
      const page = await file("page/index.html", "text/html");
      return {
        ...page,
        body: page.body.replace("$DEADLINE", `${pageDeadline}`),
      };
    }
    case "GET /style.css":
      return file("page/style.css", "text/css");
    case "GET /page/page.js":
    case "GET /page/question.js":
    case "GET /page/view.js":
    case "GET /server/names.js":
      return file(`dist${path}`, "text/javascript");
    case "GET /api/check": {
      const search = new URLSearchParams(query.join("?"));
      const offered = search.getAll("offered");
      return json(
        200,
        await accounts.check(search.get("name"), offered, hungUp),
      );
    }
    case "GET /api/figures":
      return json(200, await accounts.figures());
    case "POST /api/signup": {
      const { name, token } = await jsonBody(request);
      const signUp = await accounts.signUp(name, token);
      return json(signUp.created ? 201 : 409, signUp);
    }
    // A POST, so that the token stays out of logs of addresses.
    case "POST /api/account":
      return json(
        200,
        await accounts.accountWith((await jsonBody(request)).token),
      );
    default:
      throw new RequestError(404, "There is no such page.");
  }
}

async function jsonBody(
  request: IncomingMessage,
): Promise<Record<string, unknown>> {
  // A form on another site cannot send this type.
  if (request.headers["content-type"]?.split(";")[0] !== "application/json") {
    throw new RequestError(415, "Send application/json.");
  }
  let body = Buffer.alloc(0);
  for await (const piece of request.iterator({ destroyOnReturn: false })) {
    body = Buffer.concat([body, piece]);
    if (body.length > MAX_BODY_BYTES) {
      throw new RequestError(413, `Send at most ${MAX_BODY_BYTES} bytes.`);
    }
  }
  try {
    return JSON.parse(new TextDecoder().decode(body)) ?? {};
  } catch {
    throw new RequestError(400, "The body is not JSON.");
  }
}

async function file(path: string, type: string): Promise<Reply> {
  const body = await readFile(
    new URL(`../../${path}`, import.meta.url),
    "utf8",
  );
  return { status: 200, type, body };
}

function json(status: number, value: object | null): Reply {
  return { status, type: "application/json", body: JSON.stringify(value) };
}

function errorReply(error: unknown): Reply {
  if (error instanceof RequestError)
    return json(error.status, { error: error.message });
  if (error instanceof InvalidInputError)
    return json(422, { error: error.message });
  console.error(`request failed: ${error}`);
  return json(503, { error: "The database is not answering." });
}
