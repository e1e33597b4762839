//! Reads a TOML file as entries with line numbers for error messages, and resolves `inherits` between files.

use std::path::Path;

use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::base::files::{self, OpenDirectory, ReadError};
use crate::base::text;

const MAX_BYTES: u64 = 1 << 20;
const MAX_INHERITANCE: usize = 8;

/// Mistakes in the configuration, each as `file:line: cause`.
pub type Mistakes = Vec<String>;

pub struct TomlFile {
    name: String,
    text: String,
}

pub struct Entry<'a> {
    pub key: String,
    value: Spanned<DeValue<'a>>,
    file: &'a TomlFile,
    offset: usize,
}

/// Themes or keymaps: the embedded ones, and the user's in a directory of the same name.
pub struct Family {
    /// "theme": the user's patch is `theme.toml`, and their own files are in `themes/`.
    pub noun: &'static str,
    pub embedded: &'static [(&'static str, &'static str)],
}

impl TomlFile {
    /// `None` if the file is absent or, with a mistake noted, unreadable.
    pub fn open(path: &Path, mistakes: &mut Mistakes) -> Option<Self> {
        // The user's own symlinks, as dotfile managers make them, are followed.
        let read = path.canonicalize().map_err(ReadError::from).and_then(|real| {
            let (directory, name) = real.parent().zip(real.file_name()).ok_or(ReadError::NotRegular)?;
            OpenDirectory::open(directory)?.read(name, MAX_BYTES)
        });
        match read {
            Ok(bytes) => return Some(Self { name: text::path(path), text: files::decode(bytes).text }),
            Err(ReadError::Missing) => {}
            Err(error) => mistakes.push(format!("{}: {error}", text::path(path))),
        }
        None
    }

    /// In the order written.
    pub fn entries(&self, mistakes: &mut Mistakes) -> Vec<Entry<'_>> {
        let (table, errors) = DeTable::parse_recoverable(&self.text);
        mistakes.extend(
            errors.first().map(|error| self.mistake(error.span().unwrap_or(0..0).start, error.message())),
        );
        self.entries_of(table.into_inner())
    }

    fn entries_of<'a>(&'a self, table: DeTable<'a>) -> Vec<Entry<'a>> {
        let entry = |(key, value): (Spanned<std::borrow::Cow<str>>, _)| Entry {
            offset: key.span().start,
            key: key.into_inner().into(),
            value,
            file: self,
        };
        let mut entries: Vec<_> = table.into_iter().map(entry).collect();
        entries.sort_by_key(|entry| entry.offset);
        entries
    }

    fn mistake(&self, offset: usize, cause: &str) -> String {
        let line = self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        format!("{}:{line}: {}", self.name, text::one_line(cause.trim()))
    }
}

impl<'a> Entry<'a> {
    /// The error starts with the key.
    pub fn value<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        T::deserialize(self.value.clone().into_deserializer())
            .map_err(|error| anyhow::anyhow!("{}: {}", self.key, error.message()))
    }

    /// `None` unless the value is a table.
    pub fn entries(&self) -> Option<Vec<Entry<'a>>> {
        Some(self.file.entries_of(self.value.get_ref().as_table()?.clone()))
    }

    pub fn mistake(&self, cause: impl AsRef<str>) -> String {
        self.file.mistake(self.offset, cause.as_ref())
    }

    pub fn is_inheritance(&self) -> bool {
        self.key == "inherits"
    }
}

impl Family {
    /// The files that make up `name`, the most basic first and the user's patch last. Every chain starts
    /// with the first embedded file, so any file may list only what differs.
    pub fn chain(&self, name: &str, directory: Option<&Path>, mistakes: &mut Mistakes) -> Vec<TomlFile> {
        let patch = directory
            .and_then(|directory| TomlFile::open(&directory.join(format!("{}.toml", self.noun)), mistakes));
        let mut next = patch.as_ref().and_then(parent).or(Some((name.to_owned(), None)));
        let mut chain: Vec<TomlFile> = patch.into_iter().collect();
        while let Some((name, place)) = next.take().filter(|_| chain.len() < MAX_INHERITANCE) {
            let own = directory.map(|directory| directory.join(format!("{}s/{name}.toml", self.noun)));
            // A file that inherits from its own name means the embedded one.
            let own = own.filter(|path| chain.iter().all(|file| file.name != text::path(path)));
            match own.and_then(|path| TomlFile::open(&path, mistakes)) {
                Some(file) => {
                    next = parent(&file).or_else(|| self.embedded(&name).map(|_| (name, None)));
                    chain.push(file);
                }
                None => match self.embedded(&name) {
                    Some(file) => chain.push(file),
                    None => {
                        let cause =
                            text::unknown(self.noun, &name, self.embedded.iter().map(|(name, _)| *name));
                        mistakes.push(format!("{}{cause}", place.unwrap_or_default()));
                    }
                },
            }
        }
        chain.extend(self.embedded(self.embedded[0].0));
        chain.reverse();
        chain
    }

    fn embedded(&self, wanted: &str) -> Option<TomlFile> {
        let (name, text) =
            self.embedded.iter().find(|(name, _)| text::keyword(name) == text::keyword(wanted))?;
        Some(TomlFile { name: format!("{}s/{name}.toml", self.noun), text: (*text).into() })
    }
}

/// The name after `inherits`, and the `file:line: ` that it stands at.
fn parent(file: &TomlFile) -> Option<(String, Option<String>)> {
    let entry = file.entries(&mut Vec::new()).into_iter().find(Entry::is_inheritance)?;
    Some((entry.value().unwrap_or_default(), Some(entry.mistake(""))))
}
