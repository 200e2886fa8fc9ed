//! Drives the decisions through random histories of a cluster's servers: runs with any `serial` and `--limit`,
//! cut off at any step, with crashes, wipes and partitions between and during them.
//!
//! The model plays k3s and etcd, and judges by its own count. It never asks the decisions whether they were right.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use super::*;
use crate::k3s::quorum::{self, Member, Standing, Stop, Stopping};

const HISTORIES: u64 = 10_000;
const RUNS_IN_A_HISTORY: usize = 6;

/// Each rule can be taken out by keeping from the decisions what it is about.
#[derive(Clone, Copy)]
struct Rules {
    /// No cluster is founded while a server does not answer.
    heeds_the_silent: bool,
    /// A server stops only if the others are found to make a quorum.
    asks_before_a_stop: bool,
}

const ALL_RULES: Rules = Rules { heeds_the_silent: true, asks_before_a_stop: true };

#[derive(Clone, Default)]
struct Server {
    /// The name of the etcd member whose data is on its disk.
    data: Option<String>,
    runs: bool,
    /// From the other servers.
    is_cut_off: bool,
    /// From the controller.
    is_silent: bool,
    /// Its unit founds a cluster at its first start.
    would_found: bool,
}

/// What the histories got to, so that they cannot pass by doing nothing.
#[derive(Debug, Default)]
struct Tally {
    foundings: usize,
    joins: usize,
    replacements: usize,
    stops: usize,
    held_back: usize,
    refusals: usize,
}

enum End {
    Stopped,
    Violation(&'static str),
}

struct World<'a> {
    servers: Vec<Server>,
    members: Vec<Member>,
    random: StdRng,
    rules: Rules,
    tally: &'a mut Tally,
}

fn index_of(host: &str) -> usize {
    host[1..].parse::<usize>().unwrap() - 1
}

impl World<'_> {
    fn is_in_touch(&self, server: &Server) -> bool {
        let is_voter = self.members.iter().any(|member| !member.learner && Some(&member.name) == server.data.as_ref());
        is_voter && server.runs && (!server.is_cut_off || self.members.len() == 1)
    }

    fn voters(&self) -> usize {
        self.members.iter().filter(|member| !member.learner).count()
    }

    fn has_quorum(&self) -> bool {
        2 * self.servers.iter().filter(|server| self.is_in_touch(server)).count() > self.voters()
    }

    fn votes(&self, index: usize) -> bool {
        self.is_in_touch(&self.servers[index]) && self.has_quorum()
    }

    fn standing(&self, index: usize) -> Option<Standing> {
        let member = self.servers[index].data.clone()?;
        let learner = self.members.iter().any(|listed| listed.learner && listed.name == member);
        Some(Standing { member, learner, trouble: (!self.votes(index) && !learner).then(|| "no quorum".into()) })
    }

    fn new_member(&mut self, index: usize, learner: bool) {
        let name = format!("s{}-{:08x}", index + 1, self.random.random::<u32>());
        self.members.push(Member { name: name.clone(), learner, peer_urls: Vec::new() });
        self.servers[index] = Server { data: Some(name), runs: true, would_found: false, ..self.servers[index] };
    }

    fn happen(&mut self) {
        let index = self.random.random_range(0..self.servers.len());
        let server = &mut self.servers[index];
        match self.random.random_range(0..8) {
            0 => server.runs = false,
            1 => *server = Server::default(),
            2 => server.is_cut_off = true,
            3 => server.is_silent = true,
            4 => server.runs = server.data.is_some(),
            _ => self.servers.iter_mut().for_each(|server| (server.is_cut_off, server.is_silent) = (false, false)),
        }
        if self.servers.iter().all(|server| server.data.is_none()) {
            self.members.clear();
        }
    }

    /// Between any two steps, something may happen and the run may be cut off.
    fn step(&mut self) -> Result<(), End> {
        if self.random.random_bool(0.05) {
            self.happen();
        }
        if self.has_quorum() {
            let runs =
                |member: &Member| self.servers.iter().any(|it| it.runs && it.data.as_ref() == Some(&member.name));
            let promoted = self.members.iter().position(|member| member.learner && runs(member));
            promoted.into_iter().for_each(|index| self.members[index].learner = false);
        }
        if self.random.random_bool(0.02) { Err(End::Stopped) } else { Ok(()) }
    }

    fn condition(&self, index: usize, has_flaky_kubelet: bool) -> Condition {
        match &self.servers[index] {
            Server { data: None, .. } => Condition::Blank,
            Server { runs: false, .. } => Condition::Down,
            _ if self.votes(index) && !has_flaky_kubelet => Condition::Healthy,
            _ => Condition::Ailing,
        }
    }

    fn discover(&mut self) -> Situation {
        let flaky: Vec<bool> = self.servers.iter().map(|_| self.random.random_bool(0.1)).collect();
        let conditions: Vec<Condition> =
            flaky.iter().enumerate().map(|(index, it)| self.condition(index, *it)).collect();
        let serial = *["1", "2", "3", "7", "0", "34%", "50%", "100%"].choose(&mut self.random).unwrap();
        let [is_limited, replaces, changes_settings] = [0.4, 0.7, 0.2].map(|odds| self.random.random_bool(odds));
        let mut situation = tests::situation(&conditions, &[]);
        for (index, mut survey) in std::mem::take(&mut situation.surveys).into_iter().enumerate() {
            let server = &self.servers[index];
            survey.found.members = self.votes(index).then(|| self.members.clone());
            survey.found.would_found = server.would_found;
            survey.wish.serial = serial.into();
            survey.wish.replaced.extend(replaces.then(|| survey.host.clone()));
            survey.wish.settings.fetched.extend(changes_settings.then_some('!'));
            // A silent host ends the run, so the operator leaves it out.
            if !(server.is_silent || is_limited && self.random.random_bool(0.5)) {
                situation.surveys.push(survey);
            } else if !server.is_silent || self.rules.heeds_the_silent {
                let found = if server.is_silent { Err("timed out".into()) } else { Ok(survey.found) };
                situation.bystanders.push(Bystander { host: survey.host, role: Role::Server, found });
            }
        }
        situation
    }

    fn run(&mut self) -> Result<(), End> {
        let situation = self.discover();
        let Ok(plan) = decide(&situation) else {
            self.tally.refusals += 1;
            return Ok(());
        };
        assert_eq!(plan.servers.batches.iter().sum::<usize>(), situation.surveys.len());
        let (mut hosts, mut gated) = (plan.servers.hosts.iter(), Vec::new());
        for size in plan.servers.batches {
            let batch: Vec<&String> = hosts.by_ref().take(size).collect();
            let indices: Vec<usize> = batch.iter().map(|host| index_of(host)).collect();
            for (host, index) in batch.into_iter().zip(indices.clone()) {
                self.step()?;
                match plan.nodes[host].start {
                    _ if self.servers[index].is_silent => return Err(End::Stopped),
                    Start::Found => self.found(index)?,
                    Start::Join => self.join(index, &plan.nodes[host])?,
                    Start::Resume | Start::Migrate => self.stop(index, &indices)?,
                }
            }
            // Only now do they come back, as in a batch whose servers all restart at once.
            indices.iter().for_each(|index| self.servers[*index].runs = self.servers[*index].data.is_some());
            self.step()?;
            gated.extend(indices);
            let has_gate = self.random.random_bool(0.8);
            if has_gate && !gated.iter().all(|index| self.votes(*index)) {
                return Err(End::Stopped);
            }
        }
        Ok(())
    }

    fn found(&mut self, index: usize) -> Result<(), End> {
        if self.servers.iter().enumerate().any(|(other, it)| it.data.is_some() || it.would_found && other != index) {
            return Err(End::Violation("a second cluster was founded"));
        }
        self.servers[index].would_found = true;
        self.step()?;
        self.new_member(index, false);
        self.tally.foundings += 1;
        Ok(())
    }

    fn join(&mut self, index: usize, assignment: &Assignment) -> Result<(), End> {
        for vacancy in &assignment.vacancies {
            let other = &self.servers[index_of(&vacancy.host)];
            if !self.has_quorum() || other.is_silent {
                return Err(End::Stopped);
            }
            if other.data.is_none() {
                let remains = vacancy.remains(&self.members, false).map_err(|_| End::Stopped)?;
                if remains
                    .members
                    .iter()
                    .any(|it| self.servers.iter().any(|server| server.data.as_ref() == Some(&it.name)))
                {
                    return Err(End::Violation("a member that has its data was removed"));
                }
                self.members.retain(|member| !remains.members.contains(member));
                self.tally.replacements += remains.members.len();
            }
            self.step()?;
        }
        // etcd admits one learner, and only while every voter is there.
        let is_whole = self.servers.iter().filter(|server| self.is_in_touch(server)).count() == self.members.len();
        let sponsor = index_of(assignment.sponsor.as_ref().unwrap());
        if !is_whole || !self.votes(sponsor) || self.servers[index].is_cut_off {
            return Err(End::Stopped);
        }
        self.new_member(index, true);
        self.tally.joins += 1;
        Ok(())
    }

    fn stop(&mut self, index: usize, batch: &[usize]) -> Result<(), End> {
        let answers = |other: &usize| !batch.contains(other) && !self.servers[*other].is_silent;
        let outside: Vec<usize> = (0..self.servers.len()).filter(answers).collect();
        let standings: Vec<Standing> = outside.iter().filter_map(|other| self.standing(*other)).collect();
        let can_list = outside.iter().chain([&index]).any(|other| self.votes(*other));
        let (is_active, votes) = (self.servers[index].runs, self.votes(index));
        let stopping = Stopping { is_active, votes, batch: batch.len(), servers: self.servers.len() };
        let verdict = quorum::may_stop(if can_list { &self.members } else { &[] }, &standings, stopping);
        if self.rules.asks_before_a_stop && !matches!(verdict, Stop::Safe | Stop::Outage { .. }) {
            self.tally.held_back += 1;
            return Err(End::Stopped);
        }
        // One or two voters have no quorum that could be kept.
        let has_one_to_keep = self.has_quorum() && self.voters() > 2;
        self.servers[index].runs = false;
        self.tally.stops += usize::from(has_one_to_keep && votes);
        if has_one_to_keep && !self.has_quorum() {
            return Err(End::Violation("a voter was stopped that quorum needed"));
        }
        Ok(())
    }
}

/// The error has the seed of the first history that went wrong.
fn explore(rules: Rules) -> Result<Tally, (u64, &'static str)> {
    let mut tally = Tally::default();
    for seed in 0..HISTORIES {
        let mut random = StdRng::seed_from_u64(seed);
        let servers = vec![Server::default(); random.random_range(1..=7)];
        let mut world = World { servers, members: Vec::new(), random, rules, tally: &mut tally };
        for _ in 0..RUNS_IN_A_HISTORY {
            if let Err(End::Violation(what)) = world.run() {
                return Err((seed, what));
            }
            (0..world.random.random_range(0..4)).for_each(|_| world.happen());
        }
    }
    Ok(tally)
}

#[test]
fn no_history_founds_a_second_cluster_or_stops_a_voter_that_quorum_needs() {
    let tally = explore(ALL_RULES).unwrap();
    let Tally { foundings, joins, replacements, stops, held_back, refusals } = tally;
    assert!([foundings, joins, replacements, stops, held_back, refusals].iter().all(|count| *count > 500), "{tally:?}");
}

#[test]
fn without_the_rule_on_silent_servers_a_second_cluster_is_founded() {
    let (_, what) = explore(Rules { heeds_the_silent: false, ..ALL_RULES }).unwrap_err();
    assert_eq!(what, "a second cluster was founded");
}

#[test]
fn without_the_question_before_a_stop_quorum_is_lost() {
    let (_, what) = explore(Rules { asks_before_a_stop: false, ..ALL_RULES }).unwrap_err();
    assert_eq!(what, "a voter was stopped that quorum needed");
}
