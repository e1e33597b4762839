//! npm, pnpm and Yarn fetch, run nothing meanwhile, build offline, and later work in launches.

mod build;
mod fetch;
mod projects;
mod shop;
mod tools;
