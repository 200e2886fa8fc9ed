//! Events, and how they are shown.
#![allow(unused)]

use crate::settings::Settings;

pub trait Reporter: Send + Sync {}

pub struct Terminal {}

impl Terminal {
    /// The output of `ansible-playbook`.
    pub fn new(settings: &Settings) -> Self {
        Self {}
    }

    /// The output of `ansible`; `one_line` is its `-o`.
    pub fn ad_hoc(settings: &Settings, one_line: bool) -> Self {
        Self {}
    }
}

impl Reporter for Terminal {}
