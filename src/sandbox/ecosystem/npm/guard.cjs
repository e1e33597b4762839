// Loaded into every Node process of a fetch, so that a package manager can start no other process: no script that
// ignores `--ignore-scripts`, no git, and no program that packs a dependency.
'use strict'
const childProcess = require('child_process')

const refusal = program => `auditdeck: a fetch runs no code, so ${program} is not started`

// Everything asynchronous ends here. A tool is ready for a program that does not exist.
const { spawn } = childProcess.ChildProcess.prototype
childProcess.ChildProcess.prototype.spawn = function (options) {
  // After any error, pnpm looks for processes of its own to end.
  if (options.file !== 'ps') console.error(refusal(options.file))
  return spawn.call(this, { ...options, file: '/nonexistent/refused-by-auditdeck' })
}
for (const name of ['spawnSync', 'execSync', 'execFileSync']) {
  childProcess[name] = program => {
    throw Object.assign(new Error(refusal(program)), { code: 'ENOENT' })
  }
}
require('module').syncBuiltinESMExports()
