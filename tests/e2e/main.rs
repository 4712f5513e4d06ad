//! End-to-end tests, a module for each subject. CONTRIBUTING.md says how to add one.

mod support;

mod examples;
mod files;
mod datastores;
mod faults;
mod fixtures;
mod queries;
