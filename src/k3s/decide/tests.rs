use proptest::prelude::*;

use super::*;
use crate::k3s::quorum::{self, Member};
use crate::k3s::survey::Condition::{Ailing, Blank, Down, Healthy};
use crate::k3s::survey::Wish;
use crate::k3s::token::Token;

const OLD: &str = "v1.33.4+k3s1";
const NEW: &str = "v1.34.3+k3s1";

/// Servers `s1`, `s2`, ... on embedded etcd, and agents `a1`, ..., all in the run and as the inventory wants them.
pub(super) fn situation(servers: &[Condition], agents: &[Condition]) -> Situation {
    let with_data = servers.iter().enumerate().filter(|(_, condition)| **condition != Blank);
    let members: Vec<Member> = with_data
        .map(|(index, _)| Member { name: format!("s{}-0a1b2c3d", index + 1), learner: false, peer_urls: Vec::new() })
        .collect();
    let node = |role: Role, index: usize, condition: Condition| {
        let host = format!("{}{}", &role.to_string()[..1], index + 1);
        let has_data = role == Role::Server && condition != Blank;
        let token = has_data.then(|| mark("secret"));
        let found = Found {
            name: NodeName::new(&host),
            condition,
            datastore: has_data.then_some(Datastore::Etcd),
            would_found: false,
            cluster: (condition != Blank).then(|| "ours".into()),
            server_token: token.clone(),
            token_written: None,
            agent_token: token,
            has_node_password: condition != Blank,
            last_ran: (condition != Blank).then(|| OLD.parse().unwrap()),
            members: (has_data && condition != Down).then(|| members.clone()),
            standing: None,
            is_restart_pending: false,
            is_being_restored: false,
            may_be_cordoned: false,
            addresses: Vec::new(),
            settings: ClusterSettings::default(),
        };
        let wish = Wish {
            role,
            server_group: "server".into(),
            agent_group: "agent".into(),
            name: Some(found.name.clone()),
            base_name: found.name.clone(),
            version: OLD.parse().unwrap(),
            checksum: Ok(None),
            datastore: Datastore::Etcd,
            data_dir: "/data".into(),
            has_own_server: false,
            token: Some(mark("secret")),
            agent_token: None,
            settings: ClusterSettings::default(),
            serial: if role == Role::Server { 1.into() } else { "25%".into() },
            replaced: Vec::new(),
            restoring: false,
            has_snapshot: false,
            kubeconfig: String::new(),
        };
        Survey { host, found, wish }
    };
    let roles = [(Role::Server, servers), (Role::Agent, agents)];
    let surveys = roles
        .iter()
        .flat_map(|(role, nodes)| nodes.iter().enumerate().map(|(index, condition)| node(*role, index, *condition)));
    Situation { surveys: surveys.collect(), bystanders: Vec::new(), taken: Vec::new() }
}

fn mark(token: &str) -> crate::k3s::token::TokenMark {
    Token::new(token).unwrap().mark()
}

fn wiped(survey: &mut Survey) {
    survey.found = Found { name: survey.found.name.clone(), ..situation(&[Blank], &[]).surveys.remove(0).found }
}

impl Situation {
    fn replacing(self, names: &[&str]) -> Self {
        self.edit("", |survey| survey.wish.replaced = names.iter().map(|name| (*name).into()).collect())
    }

    fn edit(mut self, hosts: &str, change: impl Fn(&mut Survey)) -> Self {
        self.surveys.iter_mut().filter(|survey| survey.host.starts_with(hosts)).for_each(change);
        self
    }

    fn leave_out(mut self, hosts: &str, answers: bool) -> Self {
        for survey in self.surveys.extract_if(.., |survey| survey.host.starts_with(hosts)) {
            let found = if answers { Ok(survey.found) } else { Err("timed out".into()) };
            self.bystanders.push(Bystander { host: survey.host, role: survey.wish.role, found });
        }
        self
    }

    fn version(self, hosts: &str, tag: &str) -> Self {
        self.edit(hosts, |survey| survey.wish.version = tag.parse().unwrap())
    }

    #[track_caller]
    fn is_refused(&self, words: &str) {
        let refusals = decide(self).unwrap_err().join("\n");
        assert!(refusals.contains(words), "{refusals}");
    }

    /// Batches apart by `|`, with the servers' roll first.
    #[track_caller]
    fn order(&self) -> String {
        let plan = decide(self).unwrap();
        let batches = [plan.servers, plan.agents].into_iter().flat_map(|roll| {
            let mut hosts = roll.hosts.into_iter();
            roll.batches.iter().map(|size| hosts.by_ref().take(*size).collect::<Vec<_>>().join(" ")).collect::<Vec<_>>()
        });
        batches.collect::<Vec<_>>().join("|")
    }
}

#[test]
fn a_new_cluster_has_one_founder_and_its_agents_join_together() {
    let blank = situation(&[Blank; 3], &[Blank; 2]);
    assert_eq!(blank.order(), "s1|s2|s3|a1 a2");
    let starts: Vec<Start> = decide(&blank).unwrap().nodes.values().map(|node| node.start).collect();
    assert_eq!(starts, [Start::Found, Start::Join, Start::Join, Start::Join, Start::Join]);
}

#[test]
fn a_blank_first_server_joins_through_a_healthy_survivor() {
    let situation = situation(&[Blank, Down, Ailing, Healthy], &[]);
    assert_eq!(situation.order(), "s2|s1|s3|s4");
    let first = &decide(&situation).unwrap().nodes["s1"];
    assert_eq!((first.start, first.sponsor.as_deref()), (Start::Join, Some("s4")));
}

#[test]
fn nothing_is_founded_beside_a_server_that_is_silent_or_about_to_found() {
    situation(&[Blank; 3], &[]).leave_out("s3", false).is_refused("does not answer: s3 (timed out)");
    let started = || situation(&[Blank; 3], &[]).edit("s2", |survey| survey.found.would_found = true);
    started().leave_out("s2", true).is_refused("installed on s2");
    assert_eq!(started().order(), "s2|s1|s3");
    situation(&[Blank], &[Blank]).leave_out("s", true).is_refused("no server has a cluster yet");
    situation(&[Down, Blank], &[]).leave_out("s1", true).is_refused("no server is up");
}

#[test]
fn stopped_servers_start_together_and_ailing_nodes_precede_healthy_ones() {
    assert_eq!(situation(&[Down; 3], &[]).order(), "s1 s2 s3");
    assert_eq!(situation(&[Healthy, Ailing, Down], &[Healthy, Down, Ailing, Blank]).order(), "s3|s2|s1|a2 a4|a3|a1");
}

#[test]
fn a_batch_that_would_break_quorum_is_split() {
    let all_at_once =
        |count| situation(&vec![Healthy; count], &[]).edit("s", |survey| survey.wish.serial = "100%".into());
    assert_eq!(all_at_once(3).order(), "s1|s2|s3");
    assert_eq!(all_at_once(5).order(), "s1 s2|s3 s4|s5");
    assert!(decide(&all_at_once(5)).unwrap().notes[0].contains("at most 2"));
}

#[test]
fn servers_roll_before_a_join_that_their_settings_would_turn_away() {
    let growing = || situation(&[Healthy, Blank], &[]);
    assert_eq!(growing().order(), "s2|s1");
    assert_eq!(growing().edit("s", |survey| survey.wish.settings.fetched = "new".into()).order(), "s1|s2");
    let on_sqlite = || growing().edit("s1", |survey| survey.found.datastore = Some(Datastore::Sqlite));
    assert_eq!(on_sqlite().order(), "s1|s2");
    assert_eq!(decide(&on_sqlite()).unwrap().nodes["s1"].start, Start::Migrate);
    on_sqlite().leave_out("s1", true).is_refused("from SQLite to etcd");
}

#[test]
fn what_would_damage_the_cluster_is_refused() {
    let cluster = || situation(&[Healthy; 3], &[Healthy, Blank]);
    cluster().edit("s3", |survey| survey.found.cluster = Some("other".into())).is_refused("s3 against s1, s2");
    cluster()
        .edit("s3", |survey| survey.wish.datastore = Datastore::External)
        .is_refused("set for s3 but not for s1, s2");
    cluster()
        .edit("a2", |survey| survey.wish.name = Some(NodeName::new("A1")))
        .leave_out("a1", true)
        .is_refused("a2, a1 would all be");
    cluster()
        .edit("a1", |survey| survey.wish.token = Some(mark("guess")))
        .is_refused("`token` of a1 is not the cluster's");
    Situation { taken: vec![NodeName::new("a2")], ..cluster() }.is_refused("-e k3s_replace_nodes=a2");
    cluster().edit("s1", wiped).is_refused("still has an etcd member named s1");
}

#[test]
fn every_dead_member_that_was_named_goes_before_the_first_join() {
    let rebuilt = || situation(&[Healthy; 5], &[]).edit("s1", wiped).edit("s2", wiped);
    rebuilt().replacing(&["s1"]).is_refused("-e k3s_replace_nodes=s2");
    rebuilt().replacing(&["s1", "s2", "s9"]).is_refused("names s9");
    let plan = decide(&rebuilt().replacing(&["S1", "s2", "s3"])).unwrap();
    let vacated = |host: &str| plan.nodes[host].vacancies.iter().map(|it| it.host.as_str()).collect::<Vec<_>>();
    assert_eq!((vacated("s1"), vacated("s3")), (vec!["s1", "s2"], vec![]));

    let changing = |survey: &mut Survey| survey.wish.settings.fetched = "new".into();
    rebuilt().replacing(&["s1", "s2"]).edit("s", changing).is_refused("with the settings as they were");
    situation(&[Blank, Healthy, Healthy], &[]).edit("s", changing).is_refused("with the settings as they were");
}

#[test]
fn an_agent_is_not_told_what_it_fetches_while_the_servers_differ() {
    let fetched = |situation: Situation| decide(&situation).unwrap().nodes["a1"].fetched.clone().unwrap();
    let new = |survey: &mut Survey| survey.found.settings.fetched = "new".into();
    let cluster = || situation(&[Healthy; 3], &[Healthy]);
    assert_eq!(fetched(cluster().edit("s", new).leave_out("s", true)), "new");
    assert_eq!(fetched(cluster().edit("s1", new).leave_out("s", true)), UNSETTLED);
    let written = cluster().edit("s", new).edit("s3", |survey| survey.found.is_restart_pending = true);
    assert_eq!(fetched(written.leave_out("s", true)), UNSETTLED);
}

#[test]
fn no_cluster_is_founded_on_the_placeholder_token() {
    let placeholder = |survey: &mut Survey| {
        survey.wish.token = Some(mark("changeme!"));
        survey.found.server_token = survey.found.server_token.as_ref().and(survey.wish.token.clone());
    };
    situation(&[Blank; 3], &[]).edit("s", placeholder).is_refused("the placeholder");
    assert_eq!(situation(&[Healthy, Blank], &[]).edit("s", placeholder).order(), "s2|s1");
}

#[test]
fn only_a_restore_finishes_a_restore_or_goes_back_a_version() {
    let halfway = || {
        situation(&[Down; 3], &[])
            .edit("s", |survey| survey.found.last_ran = NEW.parse().ok())
            .edit("s2", |survey| survey.found.is_being_restored = true)
    };
    halfway().version("", NEW).is_refused("run k3s.restore again");
    let restoring = || halfway().edit("s", |survey| survey.wish.restoring = true);
    restoring().is_refused("would be a downgrade");
    assert_eq!(restoring().version("", NEW).order(), "s1 s2 s3");
    assert_eq!(restoring().edit("s", |survey| survey.wish.has_snapshot = true).order(), "s1 s2 s3");
}

#[test]
fn strangers_are_refused_even_with_the_same_certificates() {
    let cluster = || situation(&[Healthy; 3], &[Healthy]);
    let alone = vec![Member { name: "s3-ffffffff".into(), learner: false, peer_urls: Vec::new() }];
    cluster()
        .edit("s3", |survey| survey.found.members = Some(alone.clone()))
        .is_refused("s1 and s3 are members of different");
    cluster().edit("a1", |survey| survey.found.cluster = Some("other".into())).is_refused("in which a1 is Ready");
    situation(&[Blank; 3], &[Healthy]).is_refused("in which a1 is Ready");
    assert_eq!(situation(&[Blank], &[Ailing]).order(), "s1|a1");
}

#[test]
fn after_a_rotation_only_the_new_token_is_taken() {
    let rotated = |given: Option<&str>| {
        let rotate = |survey: &mut Survey| {
            (survey.found.server_token, survey.found.token_written) = (Some(mark("new")), Some(1))
        };
        situation(&[Healthy; 3], &[]).edit("s2", rotate).edit("s", |survey| survey.wish.token = given.map(mark))
    };
    rotated(None).is_refused("not yet on s1, s3");
    rotated(Some("secret")).is_refused("is not the cluster's");
    assert_eq!(rotated(Some("new")).order(), "s1|s2|s3");
}

#[test]
fn versions_are_judged_per_node() {
    let cluster = || situation(&[Healthy; 3], &[Healthy]);
    assert_eq!(decide(&cluster().version("", NEW)).unwrap().snapshot_on.as_deref(), Some("s1"));
    assert_eq!(decide(&cluster()).unwrap().snapshot_on, None);
    for (from, is_warned) in [(OLD, true), ("v1.33.7+k3s3", false), (NEW, false)] {
        let upgrade = cluster().edit("", |survey| survey.found.last_ran = from.parse().ok()).version("", NEW);
        assert_eq!(decide(&upgrade).unwrap().notes.concat().contains("go through v1.33.7+k3s3"), is_warned, "{from}");
    }
    cluster().version("", "v1.35.0+k3s1").is_refused("go to v1.34 first");
    cluster().version("", NEW).leave_out("s3", true).is_refused("upgrade the servers first");

    let halfway =
        || situation(&[Healthy, Down, Healthy], &[]).edit("s1", |survey| survey.found.last_ran = NEW.parse().ok());
    halfway().is_refused("s1 last ran v1.34.3+k3s1, so v1.33.4+k3s1 would be a downgrade");
    assert_eq!(decide(&halfway().version("", NEW)).unwrap().snapshot_on, None);
    let upgraded = situation(&[Healthy, Blank], &[]).edit("s1", |survey| survey.found.last_ran = NEW.parse().ok());
    upgraded.leave_out("s1", true).is_refused("a new server is not older");
    assert_eq!(halfway().leave_out("s1", true).order(), "s2|s3");
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn no_plan_founds_a_second_cluster_or_stops_more_voters_than_can_be_spared(
        servers in prop::collection::vec((prop::sample::select(vec![Blank, Blank, Down, Ailing, Healthy]), 0..6u8), 1..8),
        serial in prop::sample::select(vec!["1", "2", "3", "0", "50%", "100%"]),
    ) {
        let conditions: Vec<Condition> = servers.iter().map(|(condition, _)| *condition).collect();
        let mut state = situation(&conditions, &[]).edit("s", |survey| survey.wish.serial = serial.into());
        for (index, (_, reach)) in servers.iter().enumerate().filter(|(_, (_, reach))| *reach < 2) {
            state = state.leave_out(&format!("s{}", index + 1), *reach == 1);
        }
        let Ok(plan) = decide(&state) else { return Ok(()) };

        let voters = conditions.iter().filter(|condition| **condition != Blank).count();
        let founders = plan.nodes.values().filter(|node| node.start == Start::Found).count();
        let all_answered = state.bystanders.iter().all(|other| other.found.is_ok());
        prop_assert_eq!(founders, usize::from(voters == 0));
        prop_assert!(founders == 0 || all_answered);

        prop_assert_eq!(plan.servers.batches.iter().sum::<usize>(), state.surveys.len());
        let mut hosts = plan.servers.hosts.iter();
        for size in plan.servers.batches {
            let is_running = |host: &&String| state.surveys.iter().any(|survey| survey.host == **host && survey.found.condition > Down);
            prop_assert!(hosts.by_ref().take(size).filter(is_running).count() <= quorum::spare(voters).max(1));
        }
    }
}
