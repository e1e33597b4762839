//! What a launch needs of the operating system: programs, descriptors, cgroups and the mount table.

pub mod cache_file;
pub mod cgroup;
pub mod ipc;
pub mod mountinfo;
pub mod process;
pub mod process_tree;

/// A name that no other launch has.
pub fn unique_token() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
