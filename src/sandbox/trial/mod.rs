//! The trials of a PoC.
#![allow(dead_code)]

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::sandbox::error::Error;
use crate::sandbox::launch::Sandbox;
use crate::sandbox::types::{Control, Size, Status};

#[derive(Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    pub fn cancel(&self) {
        self.0.store(true, Ordering::SeqCst);
    }
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::SeqCst)
    }
}

pub struct Files {
    pub poc: PathBuf,
    pub overlay: Option<PathBuf>,
    pub patched: Option<PathBuf>,
    pub removed: Vec<PathBuf>,
}
pub struct Trials;
impl Trials {
    pub fn new(_: Sandbox, _: Files, _: Cancel) -> Result<Self, Error> {
        Err(Error::Unavailable("trials cannot run yet".into()))
    }
    pub fn build(&mut self, _: Option<&str>) -> Result<Option<Phase>, Error> {
        Err(Error::Unavailable("trials cannot run yet".into()))
    }
    pub fn run(&self, _: &Trial) -> Result<Report, Error> {
        Err(Error::Unavailable("trials cannot run yet".into()))
    }
}
pub struct Trial {
    pub is_blank: bool,
    pub setup: Option<String>,
    pub serve: Option<Serve>,
    pub step: String,
    pub observe: Option<String>,
    pub secret: String,
    pub token: String,
    pub step_time: Option<Duration>,
    pub memory: Option<Size>,
}
#[derive(Clone, Debug)]
pub struct Serve {
    pub command: String,
    pub port: u16,
}
pub struct Report {
    pub setup: Option<Phase>,
    pub serve: Option<Phase>,
    pub step: Option<Phase>,
    pub observe: Option<Phase>,
    pub port_opened: bool,
    pub isolation: Isolation,
    pub outlasted: bool,
    pub passed_memory: bool,
    pub limit: Option<Control>,
    pub failure: Option<String>,
}
pub enum Isolation {
    Isolated,
    NoServe,
    Unavailable(String),
}
pub struct Phase {
    pub status: Option<Status>,
    pub output: Vec<u8>,
    pub cut: bool,
    pub elapsed: Duration,
}
