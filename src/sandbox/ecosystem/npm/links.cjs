// Makes packages that were installed beside copies of a project's files work in /src.
'use strict'
const fs = require('fs')
const path = require('path')
const common = require('./files/.auditdeck/common.cjs')
const { FILES, quote } = require('./tools.cjs')

const { SOURCE, entriesOf, installedIn, manifestOf, namesIn, needsOf, readText, resolvePackage, write } = common

const isTaken = place => fs.lstatSync(place, { throwIfNoEntry: false }) !== undefined

function link(target, place) {
  fs.mkdirSync(path.dirname(place), { recursive: true })
  if (!isTaken(place)) fs.symlinkSync(target, place)
}

const linkRelatively = (target, place) => link(path.relative(path.dirname(place), target), place)

/** A tool links a local package's programs only if they exist, and pnpm reads their first line. */
function addEmptyPrograms(root, dirs) {
  for (const dir of dirs) {
    const { bin } = manifestOf(path.join(root, dir))
    const files = (typeof bin === 'string' ? [bin] : Object.values(bin ?? {})).filter(it => typeof it === 'string')
    for (const file of files.map(it => path.join(dir, path.join('/', it).slice(1)))) {
      const start = /^#![\w/ .=-]+/.exec(readText(path.join(SOURCE, file)))?.[0] ?? '#!/usr/bin/env node'
      const isHidden = path.basename(file).startsWith('.')
      if (!isHidden && !isTaken(path.join(root, file))) write(path.join(root, file), `${start}\n`, { mode: 0o755 })
    }
  }
}

/**
 * pnpm and Yarn install a copy of a `file:` directory. A link takes its place, so that a launch runs the directory's
 * own code, and the directory gets links to the packages that the copy would have found.
 */
function linkLocalPackages(root, dirs) {
  const textOf = dir => readText(path.join(dir, 'package.json'))
  const originals = new Map(dirs.map(dir => [textOf(path.join(root, dir)), path.join(root, dir)]))
  const installed = dirs.flatMap(dir => installedIn(path.join(root, dir)))
  // The innermost come first, so that each is still where it was found.
  for (const copy of installed.filter(it => textOf(it) && originals.has(textOf(it))).reverse()) {
    const original = originals.get(textOf(copy))
    const aside = path.join(path.dirname(copy), `.${path.basename(copy)}`)
    fs.renameSync(copy, aside)
    linkRelatively(original, copy)
    fs.rmSync(path.join(aside, 'package.json'))
    for (const name of needsOf(manifestOf(original))) {
      const found = resolvePackage(aside, name)
      if (found?.startsWith(root)) linkRelatively(found, path.join(original, 'node_modules', name))
    }
  }
}

/** pnpm's scripts in `.bin` hold absolute paths. */
function relocatePrograms(root, dirs) {
  const tops = dirs.map(dir => path.join(root, dir))
  for (const dir of [...tops, ...tops.flatMap(installedIn), ...tops.map(it => path.join(it, 'node_modules/.pnpm'))]) {
    const programs = path.join(dir, 'node_modules/.bin')
    for (const { name } of entriesOf(programs).filter(it => it.isFile())) {
      const [file, text] = [path.join(programs, name), readText(path.join(programs, name))]
      if (text.includes(root)) fs.writeFileSync(file, text.replaceAll(root, SOURCE))
    }
  }
}

/** Shows a project's packages and programs at /node_modules, as links, so that each module has one instance. */
function exposeAtTop(root, dir) {
  const [modules, inSource] = [root, SOURCE].map(top => path.join(top, dir, 'node_modules'))
  for (const name of namesIn(modules).filter(it => !path.basename(it).startsWith('.'))) {
    link(path.join(inSource, name), path.join(FILES, name))
  }
  for (const entry of entriesOf(path.join(modules, '.bin'))) {
    const [program, place] = [inSource, FILES].map(top => path.join(top, '.bin', entry.name))
    // pnpm's scripts find their package from the path by which they are started.
    if (entry.isSymbolicLink()) link(program, place)
    else if (!isTaken(place)) write(place, `#!/bin/sh\nexec ${quote(program)} "$@"\n`, { mode: 0o755 })
  }
}

module.exports = { addEmptyPrograms, exposeAtTop, linkLocalPackages, relocatePrograms }
