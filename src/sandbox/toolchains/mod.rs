//! Toolchains outside `/usr`: which version a target asks for, where it is installed, and what the user chose.
