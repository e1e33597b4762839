// The steps of the PoC, which call the target's own code.

@if modules
import assert from "node:assert";
import fs from "node:fs";
@end
@if commonjs
const assert = require("node:assert");
const fs = require("node:fs");
@end
@FRAMEWORK@
@IMPORT@

const TOKEN = process.env.POC_TOKEN;

// What `setup` left, for a step to plant where the target keeps such data. Never print it.
const secret = () => fs.readFileSync("/scratch/secret", "utf8");
// Test runners hold back or indent what console.log prints.
const print = (text) => fs.writeSync(1, `\n${text}\n`);
const report = (what) => print(`VULNERABLE: ${what}`);

const steps = {
  async attack() {
    // @ATTACK@
    assert.fail("the attack is unfinished");
  },

  async control() {
    // @CONTROL@
    assert.fail("the control is unfinished");
  },
@if witness

  async witness() {
    // @WITNESS@
    assert.fail("the witness is unfinished");
  },
@end
};

@if library
await steps[process.argv[2]]();
@end
@if test
it("runs a step of the PoC", () => steps[process.env.POC_STEP]());
@end
