// The steps of the PoC. Each runs in a sandbox of its own, which reaches only the target's port.

import assert from "node:assert";
import http from "node:http";

const PORT = 8000;
const TOKEN = process.env.POC_TOKEN;

// Gives { status, text }. The path is sent as it is, and no redirect is followed.
async function request(method, path, body, headers = {}) {
  if (body && typeof body === "object" && !Buffer.isBuffer(body)) {
    body = JSON.stringify(body);
    headers = { "Content-Type": "application/json", ...headers };
  }
  const response = await new Promise((resolve, reject) => {
    http.request({ host: "127.0.0.1", port: PORT, method, path, headers, agent: false }, resolve).on("error", reject).end(body);
  });
  let text = "";
  for await (const chunk of response.setEncoding("utf8")) text += chunk;
  // The oracle reads this, and the receipt keeps it. Indented, a reply cannot pass for report().
  const shown = `${method} ${path.slice(0, 200)} -> ${response.statusCode}\n${JSON.stringify(response.headers)}\n${text}`;
  console.log(shown.replaceAll("\n", "\n  "));
  return { status: response.statusCode, text };
}

function report(what) {
  console.log(`VULNERABLE: ${what}`);
}

const steps = {
  async attack() {
    // @ATTACK@
    assert.fail("the attack is unfinished");
  },

  async control() {
    // @CONTROL@
    // For example: assert.equal((await request("GET", "/")).status, 200);
    assert.fail("the control is unfinished");
  },
@if witness

  async witness() {
    // @WITNESS@
    assert.fail("the witness is unfinished");
  },
@end
};

await steps[process.argv[2]]();
