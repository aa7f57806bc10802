import express from "express";
import { HookVerificationError, verifyHook } from "oncepaid";
import { Pool } from "pg";

const pool = new Pool({ connectionString: process.env.APP_DATABASE_URL });
pool.on("error", console.error); // Or a connection that is lost while idle ends the process.
const app = express();

app.post("/oncepaid", express.raw({ type: "application/json", limit: "5mb" }), async (request, response) => {
  try {
    const hook = verifyHook(process.env.APP_WEBHOOK_SECRET, request.body, request.headers);
    await pool.query("select apply_notice($1)", [hook]);
    response.sendStatus(204);
  } catch (error) {
    console.error(error);
    response.sendStatus(error instanceof HookVerificationError ? 400 : 500);
  }
});

app.listen(Number(process.env.PORT ?? 3000), process.env.HOST ?? "127.0.0.1");
