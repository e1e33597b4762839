// Has each project's package manager install its packages in `copies/INDEX`, where auditdeck has put sanitised copies
// of the project's files. It fails only if no project could be installed.
'use strict'
const { spawn } = require('child_process')
const fs = require('fs')
const path = require('path')
const { SOURCE, WORK, projects, readJson, readText, report, write } = require('./files/.auditdeck/common.cjs')
const { addEmptyPrograms, exposeAtTop, linkLocalPackages, relocatePrograms } = require('./links.cjs')
const { GUARDED, obtain, writeStarters } = require('./tools.cjs')

const { REGISTRY, https_proxy: PROXY } = process.env

/** The line that says why an install failed, in each tool's words. */
const CAUSES = {
  npm: /^npm (?:error|ERR!) (?!code |errno |syscall )(.*\w.*)/m,
  pnpm: /^\s*\[?(?:ERR_PNPM_\w+|ERROR)\]?\s(.*\w.*)/m,
  yarn_classic: /^error (?:Error: )?(.*)/m,
  yarn: /(?:YN00(?:01|16|18|35|41|82): \W*|YN0028: \W*(?=The lockfile)|^\w+ Error: )(.*)/m,
}

/** For each tool, the arguments and variables of an install that runs no script and, if locked, chooses no version. */
const INSTALL = {
  npm: isLocked => ({ words: [isLocked ? 'ci' : 'install', '--ignore-scripts'] }),
  pnpm: isLocked => ({
    words: [
      'install',
      isLocked ? '--frozen-lockfile' : '--no-frozen-lockfile',
      '--ignore-scripts',
      '--ignore-pnpmfile',
      '--reporter=append-only',
      `--registry=${REGISTRY}`,
      `--store-dir=${WORK}/pnpm-store`,
      '--config.update-notifier=false',
      '--config.strict-peer-dependencies=false',
    ],
  }),
  yarn_classic: isLocked => ({
    words: [
      'install',
      ...(isLocked ? ['--frozen-lockfile'] : []),
      '--ignore-scripts',
      '--ignore-engines',
      '--non-interactive',
      '--no-progress',
    ],
    variables: { YARN_REGISTRY: REGISTRY, YARN_DISABLE_SELF_UPDATE_CHECK: 'true' },
  }),
  yarn: isLocked => ({
    words: ['install'],
    variables: {
      YARN_ENABLE_IMMUTABLE_INSTALLS: String(isLocked),
      YARN_ENABLE_SCRIPTS: '0',
      YARN_ENABLE_TELEMETRY: '0',
      YARN_ENABLE_GLOBAL_CACHE: '1',
      YARN_NODE_LINKER: 'node-modules',
      YARN_NPM_REGISTRY_SERVER: REGISTRY.replace(/\/$/, ''),
      YARN_UNSAFE_HTTP_WHITELIST: new URL(REGISTRY).hostname,
      YARN_HTTP_PROXY: PROXY,
      YARN_HTTPS_PROXY: PROXY,
    },
  }),
}

/** Shows the tool's output as it comes, and throws the cause of a failure. */
async function runTool({ tool, program, command }, { words, variables }, cwd) {
  const env = { ...GUARDED, ...variables }
  const child = spawn(command[0], [...command.slice(1), ...words], { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] })
  let output = ''
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding('utf8').on('data', text => {
      process.stderr.write(text)
      output = (output + text).slice(-(1 << 20))
    })
  }
  const status = await new Promise((resolve, reject) => child.on('close', resolve).on('error', reject))
  const cause = CAUSES[tool].exec(output)?.[1].trim() ?? 'see above'
  if (status !== 0) throw new Error(`${program} could not install it: ${cause}`)
}

function addData(project, root) {
  for (const file of project.data) write(path.join(root, file), fs.readFileSync(path.join(SOURCE, file)))
  if (project.tool !== 'yarn') return
  // Without a lock file, Yarn would look for the top of the project further up.
  if (!project.isLocked) write(path.join(root, project.lock), '')
  // Its lock file has a hash of all that is in a `file:` directory. Yarn reads settings only above the project.
  const isAbove = (dir, other) => path.join('/', other, '/').startsWith(path.join('/', dir, '/'))
  for (const dir of project.localPackages.filter(dir => !project.members.some(it => isAbove(dir, it)))) {
    const filter = file => !['node_modules', '.git'].includes(path.basename(file))
    fs.cpSync(path.join(SOURCE, dir), path.join(root, dir), { recursive: true, verbatimSymlinks: true, filter })
  }
}

/** Despite `--frozen-lockfile`, Yarn 1 chooses versions for what a workspace needs and the lock file lacks. */
function noteUnlocked(project, root) {
  const locked = new Set(readText(path.join(root, project.lock)).split(/"?(?:, |:?\n)"?/))
  const { lockfileEntries = {} } = readJson(path.join(root, project.dir, 'node_modules/.yarn-integrity'))
  const added = Object.keys(lockfileEntries).filter(it => lockfileEntries[it] && !locked.has(it))
  if (added.length === 0) return
  report('note', `${project.lock} is out of date, so versions were chosen for ${added.join(', ')}`)
}

async function install(project, root) {
  const dirs = [...project.members, ...project.localPackages]
  project.command = obtain(project)
  addData(project, root)
  addEmptyPrograms(root, project.tool === 'yarn' ? project.members : dirs)
  await runTool(project, INSTALL[project.tool](project.isLocked), path.join(root, project.dir))
  if (!project.isLocked) {
    const lock = readText(path.join(root, project.lock)).replaceAll(REGISTRY, 'https://registry.npmjs.org/')
    if (lock) write(path.join(WORK, 'tree', project.lock), lock.replaceAll(root, SOURCE))
  } else if (project.tool === 'yarn_classic') {
    noteUnlocked(project, root)
  }
  linkLocalPackages(root, dirs)
  relocatePrograms(root, dirs)
}

async function main() {
  const rootOf = project => path.join(WORK, 'copies', String(projects.indexOf(project)))
  const installed = []
  for (const project of projects) {
    const name = project.isLocked ? project.lock : path.join(project.dir, 'package.json')
    console.error(`installing for ${name}, with ${project.program}`)
    try {
      await install(project, rootOf(project))
      installed.push(project)
    } catch (error) {
      console.error(`${name}: ${error.message}`)
      report('missing', `${name}: ${error.message}`)
      fs.rmSync(rootOf(project), { recursive: true, force: true })
    }
  }
  if (installed.length === 0) process.exitCode = 1
  writeStarters(installed)
  const top = installed.reduce((a, b) => (b.dir.split('/').length < a.dir.split('/').length ? b : a), installed[0])
  if (top) exposeAtTop(rootOf(top), top.dir)
  write(path.join(WORK, 'files/.auditdeck/projects.json'), JSON.stringify(installed))
}

main()
