// Finds or fetches the package manager that a project needs, and writes the scripts that start it in a launch.
'use strict'
const { spawnSync } = require('child_process')
const fs = require('fs')
const path = require('path')
const { SOURCE, WORK, manifestOf, report, write } = require('./files/.auditdeck/common.cjs')

const FILES = path.join(WORK, 'files')
const MOUNT = '/node_modules'

/** The environment of every program that the fetch starts. */
const GUARDED = {
  ...process.env,
  NODE_OPTIONS: `--require ${path.join(WORK, 'guard.cjs')}`,
  COREPACK_ENABLE_NETWORK: '0',
  npm_config_registry: process.env.REGISTRY,
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_update_notifier: 'false',
  // A toolchain's own configuration may hold a token.
  npm_config_globalconfig: '/dev/null',
  PREFIX: '/nonexistent',
  // These hold for a tool that is not started through Node, and so has no guard.
  npm_config_ignore_scripts: 'true',
  npm_config_script_shell: '/bin/false',
  npm_config_git: '/bin/false',
}

/** For each tool: its makers' package, and what stops it from downloading or installing anything in a launch. */
const TOOLS = {
  npm: { package: 'npm', variables: [], flags: [] },
  pnpm: {
    package: 'pnpm',
    variables: [
      'npm_config_manage_package_manager_versions=false',
      'npm_config_package_manager_strict=false',
      'pnpm_config_pm_on_fail=ignore',
      'pnpm_config_verify_deps_before_run=false',
      'pnpm_config_offline=true',
    ],
    flags: ['--config.verify-deps-before-run=false', '--config.manage-package-manager-versions=false'],
  },
  yarn_classic: {
    package: 'yarn',
    variables: ['YARN_IGNORE_PATH=1', 'YARN_IGNORE_ENGINES=true', 'SKIP_YARN_COREPACK_CHECK=1'],
    flags: ['--offline'],
  },
  yarn: {
    package: '@yarnpkg/cli-dist',
    variables: [
      'YARN_IGNORE_PATH=1',
      'YARN_NODE_LINKER=node-modules',
      'YARN_ENABLE_NETWORK=0',
      'YARN_ENABLE_TELEMETRY=0',
    ],
    flags: [],
  },
}

/** A command that starts a tool, with its version. `undefined` if it does not run. */
function tryOut(command) {
  const [program, ...words] = command
  const { status, stdout } = spawnSync(program, [...words, '--version'], { env: GUARDED, encoding: 'utf8' })
  return status === 0 ? { command, version: stdout.trim() } : undefined
}

/** Corepack's stand-ins do not count, since they would download the tool. */
function findOwn(program) {
  const files = process.env.PATH.split(':').map(dir => path.join(dir, program))
  const real = files.filter(file => fs.existsSync(file) && !fs.realpathSync(file).includes('/corepack/'))
  return real.length > 0 ? tryOut([real[0]]) : undefined
}

const fetched = new Map()

function fetchTool({ tool, program }, range) {
  const name = TOOLS[tool].package
  const wanted = `${name}@${range}`
  if (!fetched.has(wanted)) {
    console.error(`fetching ${wanted}`)
    const prefix = path.join(FILES, '.auditdeck', `${program}-${fetched.size}`)
    write(path.join(prefix, 'package.json'), '{}')
    spawnSync('npm', ['install', '--loglevel=error', wanted], { cwd: prefix, env: GUARDED, stdio: 'inherit' })
    const dir = path.join(prefix, 'node_modules', name)
    const script = manifestOf(dir).bin?.[program]
    const found = script && tryOut(['node', path.join(dir, script)])
    if (!found) fs.rmSync(prefix, { recursive: true })
    fetched.set(wanted, found)
  }
  return fetched.get(wanted)
}

/** The command that starts the project's package manager. */
function obtain(project) {
  const { program, versions: { majors, exact, ranges } } = project
  const fits = found => found !== undefined && majors.includes(parseInt(found.version, 10))
  const own = findOwn(program)
  let found = exact && own?.version !== exact ? fetchTool(project, exact) : undefined
  if (!found && fits(own)) found = own
  for (const range of ranges) found ??= fetchTool(project, range)
  // Another version of npm or pnpm may well read the lock file, and says so if it cannot.
  if (program !== 'yarn') found ??= own
  if (!found) {
    throw new Error(`it needs ${program} ${ranges[0]}, which the sandbox lacks and which could not be fetched and run`)
  }
  if (!fits(found) || (exact && found.version !== exact)) {
    const text = `${project.lock}: ${program} ${ranges[0]} could not be fetched and run, so ${found.version} is used`
    console.error(text)
    report('note', text)
  } else if (found !== own) {
    report('note', `${program} ${found.version} was fetched from the registry, and launches have it too`)
  }
  return found.command
}

const quote = word => `'${word.replaceAll("'", "'\\''")}'`

/** The lines that start a project's tool in a launch. */
function startLines({ tool, command, variables }, index) {
  const words = [...command.map(word => word.replace(FILES, MOUNT)), ...TOOLS[tool].flags]
  const settings = [...TOOLS[tool].variables, ...variables.map(name => `${name}="\${${name}-}"`)]
  if (tool === 'yarn') {
    // Yarn writes this file when it runs a script, and /src may be read-only.
    settings.push(`YARN_INSTALL_STATE_PATH=/scratch/.yarn-state-${index}.gz`)
    // A Yarn that a script starts no longer has YARN_IGNORE_PATH.
    settings.push(`YARN_YARN_PATH=${quote(words.at(-1))}`)
  }
  return `${settings.join(' ')} exec ${words.map(quote).join(' ')} "$@"`
}

/** Each script starts the tool of the innermost project around the working directory, or else of the first. */
function writeStarters(installed) {
  for (const program of new Set(installed.map(it => it.program))) {
    const users = installed.filter(it => it.program === program)
    if (program === 'npm' && users.every(it => it.command.length === 1)) continue
    const cases = users.map((it, index) => `${quote(path.join(SOURCE, it.dir, '/'))}*) ${startLines(it, index)} ;;`)
    const script = ['#!/bin/sh', 'case $PWD/ in', ...cases.reverse(), 'esac', startLines(users[0], 0), '']
    write(path.join(FILES, '.bin', program), script.join('\n'), { mode: 0o755 })
  }
}

module.exports = { FILES, GUARDED, obtain, quote, writeStarters }
