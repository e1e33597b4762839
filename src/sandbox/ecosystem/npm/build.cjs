// Runs scripts offline, in /src. Its argument says whose:
//   packages  the install scripts of the packages, each after those of its dependencies
//   project   the project's own install scripts, and its build where its tests need that
//   again     the same, in a launch whose source is not the one that was built
'use strict'
const { spawnSync } = require('child_process')
const fs = require('fs')
const path = require('path')
const common = require('./common.cjs')

const { SOURCE, WORK, installedIn, manifestOf, needsOf, projects, readText, report, resolvePackage, write } = common

/** Scripts that only set up a developer's git hooks. */
const HOOKS = /^(?:is-ci \|\| |npx )?(?:husky|simple-git-hooks|lefthook)(?: install)?[\w ./-]*(?:\|\| (?:true|exit 0))?$/
/** Scripts that install packages, and offline would only delete those that are there. */
const INSTALLS = /\b(?:npm|pnpm|yarn)\b(?: +-\S+(?: +[^-\s]\S*)?)* +(?:install|ci|i)(?![\w:-])|\byarn *(?:$|&&|;|\))|lerna bootstrap/

const env = { ...process.env, HUSKY: '0', JOBS: 'max', npm_config_loglevel: 'error' }
// node-gyp would download Node's headers.
const prefix = path.resolve(process.execPath, '../..')
const hasHeaders = fs.existsSync(path.join(prefix, 'include/node/node.h'))
if (hasHeaders) env.npm_config_nodedir = prefix

const succeeds = (cwd, program, ...words) => spawnSync(program, words, { cwd, env, stdio: ['ignore', 2, 2] }).status === 0

/** With `--ignore-scripts`, npm runs only that script. With `--force`, it does not mind `devEngines`. */
const runScript = (dir, name) => succeeds(dir, 'npm', 'run', '--ignore-scripts', '--force', name)
const runGyp = dir => succeeds(dir, 'npm', 'exec', '--force', '--call', 'node-gyp rebuild')

/** npm builds an addon that has no script of its own. */
function hasPlainAddon(dir, { scripts, gypfile }) {
  return !scripts?.install && !scripts?.preinstall && gypfile !== false && fs.existsSync(path.join(dir, 'binding.gyp'))
}

/** Each of `dirs` comes after those of them that it needs. */
function inOrder(dirs, namesOf) {
  const [pending, ordered] = [new Set(dirs), []]
  const visit = dir => {
    if (!pending.delete(dir)) return
    for (const name of namesOf(manifestOf(dir))) visit(resolvePackage(dir, name))
    ordered.push(dir)
  }
  dirs.forEach(visit)
  return ordered
}

const ownDirs = project => [...project.members, ...project.localPackages].map(dir => path.join(SOURCE, dir))

function buildPackages(project, done) {
  const dirs = ownDirs(project).flatMap(installedIn).filter(dir => !done.has(dir))
  const manifests = [...ownDirs(project), ...dirs].map(manifestOf)
  const optional = new Set(manifests.flatMap(it => Object.keys(it.optionalDependencies ?? {})))
  // A name in the project's settings may have versions after it.
  const choices = new Map(Object.entries(project.builds.by_name).map(([name, it]) => [name.replace(/(.)@.*/, '$1'), it]))
  const forbidden = new Set()
  for (const dir of inOrder(dirs, needsOf)) {
    done.add(dir)
    const manifest = manifestOf(dir)
    const scripts = ['preinstall', 'install', 'postinstall'].filter(name => manifest.scripts?.[name])
    const isAddon = hasPlainAddon(dir, manifest)
    if (scripts.length === 0 && !isAddon) continue
    if (!(choices.get(manifest.name) ?? project.builds.others)) {
      forbidden.add(manifest.name)
      continue
    }
    const name = `${manifest.name} ${manifest.version}`
    console.error(`building ${name}`)
    if ((isAddon && !runGyp(dir)) || !scripts.every(script => runScript(dir, script))) {
      const lacksHeaders = !hasHeaders && fs.existsSync(path.join(dir, 'binding.gyp'))
      const advice = lacksHeaders ? `; Node's headers are not in ${prefix}/include/node` : ''
      report(optional.has(manifest.name) ? 'note' : 'missing', `${name}: its install script failed offline${advice}`)
    }
  }
  if (forbidden.size > 0) report('note', `the project forbids the install scripts of ${[...forbidden].join(', ')}`)
}

const stringsIn = value => (typeof value === 'string' ? [value] : Object.values(value ?? {}).flatMap(stringsIn))

/** Whether an entry point, or a directory that the test script names, is made by a build. */
function needsBuild(dir, { main, exports, bin, scripts }) {
  const ignored = new Set()
  for (let above = dir; above.startsWith(SOURCE); above = path.dirname(above)) {
    for (const line of readText(path.join(above, '.gitignore')).split('\n')) {
      ignored.add(path.basename(line.trim().replace(/\/\**$/, '')))
    }
  }
  const isIgnored = file => path.normalize(file).split('/').some(part => part !== '' && part !== 'node_modules' && ignored.has(part))
  const exists = file => ['', '.js', '.json', '.node'].some(end => fs.existsSync(path.join(dir, file.split('*')[0] + end)))
  const named = String(scripts.test ?? '').match(/(?<![\w/-])(?:dist|build|lib|out)\/[^\s'"]*/g) ?? []
  return [...stringsIn([main, exports, bin]), ...named].some(file => isIgnored(file) || !exists(file))
}

/** Each step has a name, and a function that says whether it succeeded. */
function stepsOf(project) {
  const top = path.join(SOURCE, project.dir)
  const dirs = inOrder(ownDirs(project).map(dir => path.resolve(dir)), it => [...needsOf(it), ...Object.keys(it.devDependencies ?? {})])
  const [installs, builds] = [[], []]
  for (const dir of dirs) {
    const manifest = manifestOf(dir)
    const scripts = manifest.scripts ?? {}
    const step = (script, run) => ({ name: `${path.relative(SOURCE, path.join(dir, 'package.json'))}: ${script}`, run })
    // Yarn runs scripts with a shell of its own, and only in a workspace.
    const isMember = project.members.some(it => path.resolve(SOURCE, it) === dir)
    const withTool = script => () =>
      project.tool === 'yarn' && isMember ? succeeds(dir, 'yarn', 'run', script) : runScript(dir, script)
    const has = script => typeof scripts[script] === 'string' && !HOOKS.test(scripts[script]) && !INSTALLS.test(scripts[script])
    // The top's `postinstall` may patch the packages that the others build with.
    const add = (script, run) => (dir === top && script === 'postinstall' ? installs.unshift(step(script, run)) : installs.push(step(script, run)))
    if (hasPlainAddon(dir, manifest)) add('install', () => runGyp(dir))
    for (const script of ['install', 'postinstall', 'prepare'].filter(has)) add(script, withTool(script))
    const build = ['build', 'compile'].find(has)
    const isPrepared = has('prepare') && (scripts.prepare === scripts[build] || new RegExp(`\\b${build}(?![\\w:-])`).test(scripts.prepare))
    if (build && !isPrepared && needsBuild(dir, manifest)) {
      builds.push(step(build, () => succeeds(dir, isMember ? project.program : 'npm', 'run', build)))
    }
  }
  return [...installs, ...builds]
}

/** A compiler may not make a program executable, which a package manager would have done. */
function makeProgramsExecutable(project) {
  for (const dir of ownDirs(project)) {
    for (const file of stringsIn(manifestOf(dir).bin).map(it => path.join(dir, it))) {
      const about = fs.statSync(file, { throwIfNoEntry: false })
      if (about && !(about.mode & 0o100) && about.mtimeMs >= STARTED) fs.chmodSync(file, 0o755)
    }
  }
}

/** Returns how many steps there were, and the names of those that failed. */
function runSteps(project) {
  const steps = stepsOf(project)
  const failed = steps.filter(({ name, run }) => {
    console.error(`running ${name}`)
    return !run()
  })
  makeProgramsExecutable(project)
  return { count: steps.length, failed: failed.map(it => it.name) }
}

function buildProject(project) {
  const { count, failed } = runSteps(project)
  for (const name of failed) report('note', `${name} failed offline`)
  // What a step wrote among the packages, as a generated client, is as stale after an edit as any other build.
  if (count > 0) write(path.join(WORK, 'depends-on-source/yes'), '')
}

function buildAgain(project) {
  if (runSteps(project).failed.length > 0) process.exitCode = 1
}

// A file's time may lag a little behind the clock.
const STARTED = Date.now() - 100
const done = new Set()
const action = { packages: buildPackages, project: buildProject, again: buildAgain }[process.argv[2]]
for (const project of projects) action(project, done)
