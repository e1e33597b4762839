// What the fetch and the build share.
'use strict'
const fs = require('fs')
const path = require('path')

const SOURCE = '/src'
const WORK = '/scratch/work'
const projects = require('./projects.json')

/** `kind` is `note` or `missing`. */
function report(kind, text) {
  fs.appendFileSync(path.join(WORK, 'messages'), `${kind} ${text.replace(/\s+/g, ' ')}\n`)
}

/** A file's text, or '' if it cannot be read. */
function readText(file) {
  try {
    return fs.readFileSync(file, 'utf8').replace(/^\ufeff/, '')
  } catch {
    return ''
  }
}

/** A file's object, or an empty one. */
function readJson(file) {
  try {
    return Object(JSON.parse(readText(file)))
  } catch {
    return {}
  }
}

const manifestOf = dir => readJson(path.join(dir, 'package.json'))

function entriesOf(dir) {
  return fs.existsSync(dir) ? fs.readdirSync(dir, { withFileTypes: true }) : []
}

/** The names in a `node_modules`, with their scopes. */
function namesIn(modules) {
  return entriesOf(modules).flatMap(({ name }) =>
    name.startsWith('@') ? entriesOf(path.join(modules, name)).map(it => `${name}/${it.name}`) : [name])
}

/** The directory of every package that lies below `dir/node_modules`, in any tool's layout. No link is followed. */
function installedIn(dir) {
  const modules = path.join(dir, 'node_modules')
  return namesIn(modules).flatMap(name => {
    const place = path.join(modules, name)
    if (name === '.bin' || !fs.lstatSync(place).isDirectory()) return []
    if (name === '.pnpm') return entriesOf(place).flatMap(it => installedIn(path.join(place, it.name)))
    return [place, ...installedIn(place)]
  })
}

/** The real directory of the package that `name` means in `dir`, if there is one. */
function resolvePackage(dir, name) {
  const place = path.join(dir, 'node_modules', name)
  if (fs.existsSync(place)) return fs.realpathSync(place)
  return dir === '/' ? undefined : resolvePackage(path.dirname(dir), name)
}

/** The names of all that a package needs at run time. */
function needsOf({ dependencies, optionalDependencies, peerDependencies }) {
  return Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })
}

/** Writes a file, and the directories that it lies in. */
function write(file, content, options) {
  fs.mkdirSync(path.dirname(file), { recursive: true })
  fs.writeFileSync(file, content, options)
}

module.exports = {
  SOURCE, WORK, projects,
  entriesOf, installedIn, manifestOf, namesIn, needsOf, readJson, readText, report, resolvePackage, write,
}
