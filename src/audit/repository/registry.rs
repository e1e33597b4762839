//! Who has stored decisions or receipts, and which of them the operator has joined or parted.

use serde::{Deserialize, Serialize};

use super::{Identity, StoredByName};
use crate::base::text::{self, UntrustedText};

/// The key under which decisions and receipts are stored. The serde form is stored.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    Identity(Box<Identity>),
    /// Format 1 knew a repository only by its name.
    Name(UntrustedText),
}

/// The operator's `triage join` or `triage part`: whether two owners are one repository.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub one: Identity,
    pub other: Owner,
    pub kind: LinkKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkKind {
    Joined,
    Parted,
}

/// Every owner that has something stored.
#[derive(Clone, Debug, Default)]
pub struct Registry {
    pub identities: Vec<Identity>,
    pub names: Vec<StoredByName>,
    /// Oldest first.
    pub links: Vec<Link>,
}

impl Owner {
    pub fn of(identity: &Identity) -> Self {
        Self::Identity(Box::new(identity.clone()))
    }

    pub fn key(&self) -> UntrustedText {
        match self {
            Self::Identity(identity) => identity.key(),
            Self::Name(name) => name.clone(),
        }
    }

    /// What `triage join` and `triage part` take.
    pub fn id(&self) -> String {
        text::sha256(self.key().raw())[..8].into()
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Identity(identity) => identity.describe(),
            Self::Name(name) => format!("{name} (stored by name, by an earlier auditdeck)"),
        }
    }

    pub fn is_same_place(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Identity(ours), Self::Identity(theirs)) => ours.is_same_place(theirs),
            _ => self == other,
        }
    }
}

impl Link {
    /// The identity at the other end, if this link joins `identity` to one.
    pub(super) fn joined_to(&self, identity: &Identity) -> Option<&Identity> {
        match &self.other {
            _ if self.kind != LinkKind::Joined => None,
            Owner::Identity(other) if self.one.is_same_place(identity) => Some(&**other),
            Owner::Identity(other) if other.is_same_place(identity) => Some(&self.one),
            _ => None,
        }
    }

    /// Whether this link is between the two, in either direction.
    pub(super) fn connects(&self, identity: &Identity, owner: &Owner) -> bool {
        (self.one.is_same_place(identity) && self.other.is_same_place(owner))
            || (Owner::of(&self.one).is_same_place(owner) && self.other.is_same_place(&Owner::of(identity)))
    }
}

impl Registry {
    pub fn owners(&self) -> impl Iterator<Item = Owner> {
        let names = self.names.iter().map(|stored| Owner::Name(stored.name.clone()));
        self.identities.iter().map(Owner::of).chain(names)
    }
}
