//! The programs that run, build or install whatever project they are started in or given.

/// `python3.12` is `python`, `g++-13` is `g++`, and `x86_64-linux-gnu-gcc` is `gcc`.
pub fn family(name: &str) -> &str {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | '-'));
    match name.rsplit_once('-') {
        Some((_, compiler @ ("gcc" | "g++" | "clang"))) => compiler,
        _ => name,
    }
}

#[rustfmt::skip]
pub fn runs_code(family: &str) -> bool {
    family.starts_with("cargo-") || family.starts_with("afl-") || family.starts_with("qemu-") || matches!(
        family,
        // Interpreters and virtual machines.
        "python" | "pypy" | "ipython" | "jupyter" | "node" | "nodejs" | "deno" | "bun" | "ts-node" | "tsx" | "ruby"
            | "jruby" | "irb" | "perl" | "raku" | "php" | "lua" | "luajit" | "java" | "jshell" | "groovy" | "scala"
            | "kotlin" | "clojure" | "clj" | "elixir" | "iex" | "erl" | "escript" | "R" | "Rscript" | "julia"
            | "tclsh" | "expect" | "racket" | "guile" | "sbcl" | "ocaml" | "runghc" | "runhaskell" | "ghci" | "mono"
            | "pwsh" | "fish" | "csh" | "tcsh" | "wasmtime" | "wasmer" | "wine" | "workerd"
        // Build tools and package managers.
            | "cargo" | "cross" | "wasm-pack" | "maturin" | "go" | "npm" | "npx" | "yarn" | "yarnpkg" | "pnpm"
            | "pnpx" | "bunx" | "corepack" | "pip" | "pipx" | "pipenv" | "poetry" | "uv" | "uvx" | "pdm" | "hatch"
            | "rye" | "pixi" | "conda" | "mamba" | "micromamba" | "easy_install" | "make" | "gmake" | "bmake"
            | "cmake" | "ninja" | "meson" | "scons" | "bazel" | "bazelisk" | "buck" | "pants" | "just" | "task"
            | "mage" | "xmake" | "autoreconf" | "autoconf" | "automake" | "conan" | "vcpkg" | "mvn" | "mvnw"
            | "gradle" | "gradlew" | "ant" | "sbt" | "lein" | "bundle" | "bundler" | "gem" | "rake" | "composer"
            | "dotnet" | "msbuild" | "nuget" | "swift" | "xcodebuild" | "pod" | "mix" | "rebar" | "cabal" | "stack"
            | "dune" | "opam" | "zig" | "nim" | "nimble" | "crystal" | "dart" | "flutter" | "cpan" | "cpanm"
            | "luarocks" | "nix" | "nix-build" | "nix-shell" | "forge" | "hardhat" | "truffle" | "turbo" | "nx"
            | "lerna" | "gulp" | "grunt" | "webpack" | "vite" | "rollup" | "esbuild" | "parcel" | "pre-commit"
        // Compilers.
            | "rustc" | "rustdoc" | "gcc" | "g++" | "cc" | "c++" | "clang" | "clang++" | "gfortran" | "javac"
            | "kotlinc" | "scalac" | "swiftc" | "ghc" | "tsc" | "tinygo" | "emcc" | "node-gyp"
        // Test runners, and linters whose configuration is code.
            | "pytest" | "py.test" | "tox" | "nox" | "nosetests" | "coverage" | "behave" | "jest" | "vitest"
            | "mocha" | "ava" | "karma" | "jasmine" | "playwright" | "cypress" | "nyc" | "rspec" | "cucumber"
            | "phpunit" | "pest" | "ctest" | "prove" | "bats" | "gotestsum" | "ginkgo" | "honggfuzz" | "eslint"
            | "prettier" | "pylint" | "mypy" | "rubocop" | "golangci-lint"
        // Servers and tools that load the project.
            | "flask" | "django-admin" | "uvicorn" | "gunicorn" | "hypercorn" | "celery" | "alembic" | "streamlit"
            | "rails" | "rackup" | "puma" | "next" | "nuxt" | "ng" | "nodemon" | "wrangler" | "miniflare"
            | "terraform" | "tofu" | "pulumi" | "ansible-playbook" | "vagrant" | "docker-compose"
            | "podman-compose" | "act"
        // Debuggers, and sandboxes other than the wrapper.
            | "gdb" | "lldb" | "dlv" | "rr" | "valgrind" | "bwrap" | "firejail" | "nsjail"
    )
}

/// Whether a tool is only asked what it is. A short flag often means "verbose" instead.
pub fn only_describes_itself(family: &str, arguments: &[String]) -> bool {
    let [only] = arguments else { return false };
    match only.as_str() {
        "--version" => true,
        // pytest loads `conftest.py` to list its options.
        "--help" | "-h" => !matches!(family, "pytest" | "py.test"),
        "-version" => matches!(family, "java" | "javac" | "mvn" | "kotlin" | "scala" | "ant"),
        "-V" | "-vV" => matches!(family, "python" | "pip" | "cargo" | "rustc" | "uv" | "poetry" | "perl"),
        "-v" => matches!(
            family,
            "node"
                | "npm"
                | "npx"
                | "yarn"
                | "pnpm"
                | "bun"
                | "ruby"
                | "gem"
                | "perl"
                | "php"
                | "lua"
                | "gcc"
                | "g++"
                | "cc"
                | "clang"
                | "make"
                | "mvn"
                | "tsc"
        ),
        "version" => matches!(family, "go" | "cargo" | "zig" | "terraform" | "bundle"),
        "env" => family == "go",
        _ => false,
    }
}
