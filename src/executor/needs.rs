//! `quorate check`, and the warnings with which a run starts if Python or a collection is missing.

use std::sync::Arc;

use super::Run;
use super::context::Context;
use super::listing::unasked_stage;
use super::play::Cast;
use crate::foresight;
use crate::needs::{Judge, Need, Needs, Role, Walk};
use crate::python::plugins::{Kind, install_collection};
use crate::python::runtime;
use crate::report::Reporter;

const NAMED_NEEDS: usize = 3;

impl Run {
    pub fn needs(self, reporter: Arc<dyn Reporter>) -> Needs {
        let context = Context::new(&self, reporter);
        context.pass_on_inventory_warnings();
        let mut walk = Walk::new(&self.store, Judge { store: &self.store, loader: &self.loader, is_thorough: true });
        for play in self.playbooks.iter().flat_map(|playbook| &playbook.plays) {
            let stage = unasked_stage(play);
            // A play's hosts may depend on the plays before it.
            let hosts = foresight::rehearse(|| Cast::of(&context, play, &stage)).map_or(Vec::new(), |cast| cast.hosts);
            walk.hosts(&hosts);
            walk.play(play, stage, hosts.first().map(AsRef::as_ref));
        }
        walk.finish(&self.loader)
    }

    /// Leaves no trace in the run: a task may yet write a file that is looked into here.
    fn likely_needs(&self, judge: Judge) -> Needs {
        foresight::rehearse(|| {
            let mut walk = Walk::new(&self.store, judge);
            let plays = self.playbooks.iter().flat_map(|playbook| &playbook.plays);
            plays.for_each(|play| walk.play(play, unasked_stage(play), None));
            walk.finish(&self.loader)
        })
    }

    pub(super) fn check_collections(&self, context: &Context) {
        let judge = Judge { store: &self.store, loader: &self.loader.apart(), is_thorough: false };
        warn_of_collections(&self.likely_needs(judge), context);
    }

    pub(super) fn prepare_for_python(&self, context: &Context) {
        let loader = self.loader.apart();
        let judge = || Judge { store: &self.store, loader: &loader, is_thorough: false };
        let mut needs = self.likely_needs(judge());
        // A callback that cannot be loaded has been reported.
        needs.found.retain(|need, _| need.role != Role::Plugin(Kind::Callback));
        let in_python: Vec<&Need> = needs.in_python().map(|(need, _)| need).collect();
        if in_python.iter().any(|need| need.role == Role::Plugin(Kind::Lookup)) {
            crate::value::expect_waiting();
        }
        if !in_python.is_empty()
            && judge().ansible_package().is_none()
            && let Err(missing) = runtime::find(&context.settings)
        {
            context.warn(&format!("this run may need Python, for {}; {missing}", listed(&in_python)));
        }
        warn_of_collections(&needs, context);
    }
}

fn warn_of_collections(needs: &Needs, context: &Context) {
    for (collection, users) in needs.missing_collections() {
        context.warn(&format!("this run may need {}, and {}", listed(&users), install_collection(collection)));
    }
}

fn listed(needs: &[&Need]) -> String {
    let names = needs.iter().take(NAMED_NEEDS).map(|need| format!("the {} {}", need.role.name(), need.name));
    let more = needs.len().checked_sub(NAMED_NEEDS).filter(|more| *more > 0).map(|more| format!("{more} more"));
    names.chain(more).collect::<Vec<_>>().join(", ")
}
