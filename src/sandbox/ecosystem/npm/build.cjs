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
const HOOKS =
  /^(?:is-ci \|\| |npx )?(?:husky|simple-git-hooks|lefthook)(?: install)?[\w ./-]*(?:\|\| (?:true|exit 0))?$/
/** Scripts that install packages, and offline would only delete those that are there. */
const INSTALLS =
  /\b(?:npm|pnpm|yarn)\b(?: +-\S+(?: +[^-\s]\S*)?)* +(?:install|ci|i)(?![\w:-])|\byarn *(?:$|&&|;|\))|lerna bootstrap/

const env = { ...process.env, HUSKY: '0', JOBS: 'max', npm_config_loglevel: 'error' }
// node-gyp would download Node's headers.
const prefix = path.resolve(process.execPath, '../..')
const hasHeaders = fs.existsSync(path.join(prefix, 'include/node/node.h'))
if (hasHeaders) env.npm_config_nodedir = prefix

function succeeds(cwd, program, ...words) {
  return spawnSync(program, words, { cwd, env, stdio: ['ignore', 2, 2] }).status === 0
}

/**
 * With `--ignore-scripts`, npm runs only that script. With `--force`, it does not mind `devEngines`.
 * It starts in the project's directory, which a script learns from INIT_CWD.
 */
function runScript(project, dir, name) {
  return succeeds(path.join(SOURCE, project.dir), 'npm', 'run', `--prefix=${dir}`, '--ignore-scripts', '--force', name)
}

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

const ownDirs = project => [...project.members, ...project.localPackages].map(dir => path.resolve(SOURCE, dir))

function buildPackages(project, done) {
  const dirs = ownDirs(project).flatMap(installedIn).filter(dir => !done.has(dir))
  const manifests = [...ownDirs(project), ...dirs].map(manifestOf)
  const optional = new Set(manifests.flatMap(it => Object.keys(it.optionalDependencies ?? {})))
  // A name in the project's settings may have versions after it.
  const named = Object.entries(project.builds.by_name)
  const choices = new Map(named.map(([name, it]) => [name.replace(/(.)@.*/, '$1'), it]))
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
    if ((isAddon && !runGyp(dir)) || !scripts.every(script => runScript(project, dir, script))) {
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
  ignored.delete('')
  const isIgnored = file => path.normalize(file).split('/').some(part => part !== 'node_modules' && ignored.has(part))
  const exists = file => ['', '.js', '.json'].some(end => fs.existsSync(path.join(dir, file.split('*')[0] + end)))
  const named = String(scripts.test ?? '').match(/(?<![\w/-])(?:dist|build|lib|out)\/[^\s'"]*/g) ?? []
  // `npm init` writes this `main` whether or not there is such a file.
  const isMissing = file => file !== 'index.js' && !exists(file)
  return [...stringsIn([main, exports, bin]), ...named].some(file => isIgnored(file) || isMissing(file))
}

/** The steps of one of the project's own packages. Each has a function that says whether it succeeded. */
function stepsIn(project, dir) {
  const manifest = manifestOf(dir)
  const scripts = manifest.scripts ?? {}
  const has = name => typeof scripts[name] === 'string' && !HOOKS.test(scripts[name]) && !INSTALLS.test(scripts[name])
  // Yarn runs scripts with a shell of its own, and only in a workspace.
  const program = project.members.some(it => path.resolve(SOURCE, it) === dir) ? project.program : 'npm'
  const runWhole = name => succeeds(dir, program, 'run', name)
  const runAlone = project.tool === 'yarn' && program === 'yarn' ? runWhole : name => runScript(project, dir, name)

  const steps = ['install', 'postinstall', 'prepare'].filter(has).map(script => ({ script, run: runAlone }))
  if (hasPlainAddon(dir, manifest)) steps.unshift({ script: 'install', run: () => runGyp(dir) })
  const build = ['build', 'compile'].find(has)
  const callsBuild = script => script === scripts[build] || script.split(/[\s;&|]/).includes(build)
  if (build && !(has('prepare') && callsBuild(scripts.prepare)) && needsBuild(dir, manifest)) {
    steps.push({ script: build, run: runWhole })
  }
  const file = path.relative(SOURCE, path.join(dir, 'package.json'))
  return steps.map(({ script, run }) => ({ file, script, name: `${file}: ${script}`, run: () => run(script) }))
}

function stepsOf(project) {
  const allNeeds = manifest => [...needsOf(manifest), ...Object.keys(manifest.devDependencies ?? {})]
  const steps = inOrder(ownDirs(project), allNeeds).flatMap(dir => stepsIn(project, dir))
  // The top's `postinstall` may patch the packages that the others build with.
  const isFirst = ({ file, script }) => script === 'postinstall' && file === path.join(project.dir, 'package.json')
  return [...steps.filter(isFirst), ...steps.filter(it => !isFirst(it))]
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
