//! Which nodes `k3s.remove` means, and where `k3s.reset` may wipe a machine.

use std::collections::HashMap;

use super::Bystander;
use crate::k3s::name::NodeName;
use crate::k3s::node::Datastore;
use crate::k3s::quorum::Member;
use crate::k3s::role::Role;
use crate::k3s::survey::{Condition, Found};

/// A node as the cluster knows it.
pub struct Registered {
    pub name: NodeName,
    pub addresses: Vec<String>,
    /// The name of its etcd member.
    pub member: Option<String>,
}

pub struct Register<'a> {
    /// Every host of the inventory.
    pub census: &'a [Bystander],
    /// Where the inventory reaches each of them.
    pub addresses: HashMap<String, String>,
    pub nodes: Vec<Registered>,
    pub members: Vec<Member>,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Leaver {
    pub name: NodeName,
    /// Its machine, if the inventory has it and it answers.
    pub host: Option<String>,
    pub members: Vec<Member>,
    pub is_server: bool,
    /// Its host answers and has k3s. Otherwise it may run where this run cannot stop it.
    pub can_be_stopped: bool,
}

impl Register<'_> {
    /// The dead come first, since each that goes makes the quorum smaller, and the servers that run come last.
    pub fn leavers(&self, names: &[String], hosts_of_the_run: &[String]) -> Result<Vec<Leaver>, String> {
        let mut leavers: Vec<Leaver> = Vec::new();
        for given in names {
            let leaver = self.resolve(given)?;
            if let Some(host) = leaver.host.as_ref().filter(|host| !hosts_of_the_run.contains(host)) {
                return Err(format!("{host} is outside --limit"));
            }
            if !leavers.contains(&leaver) {
                leavers.push(leaver);
            }
        }
        let mut holders = self.running().filter(|(node, _)| node.role == Role::Server);
        let is_leaving = |host: &String| leavers.iter().any(|leaver| leaver.host.as_ref() == Some(host));
        if holders.all(|(node, _)| is_leaving(&node.host)) {
            return Err("no server would be left; k3s.reset removes a whole cluster".into());
        }
        let condition = |leaver: &Leaver| {
            self.running().find(|(node, _)| Some(&node.host) == leaver.host.as_ref()).map(|(_, found)| found.condition)
        };
        leavers.sort_by_key(|leaver| (condition(leaver), leaver.is_server));
        Ok(leavers)
    }

    /// The hosts that answer and are not blank.
    fn running(&self) -> impl Iterator<Item = (&Bystander, &Found)> {
        self.census.iter().filter_map(|node| Some((node, node.found.as_ref().ok().filter(|found| !found.is_blank())?)))
    }

    fn resolve(&self, given: &str) -> Result<Leaver, String> {
        let name = NodeName::new(given);
        let by_host = self.census.iter().find(|node| node.host == given);
        let by_name = self.running().find(|(_, found)| found.name == name).map(|(node, _)| node);
        if let Some((host, other)) = by_host.zip(by_name).filter(|(one, other)| one.host != other.host) {
            return Err(format!("{given} is both the host {} and the Node of {}", host.host, other.host));
        }
        let Some(node) = by_host.or(by_name) else {
            let leaver = self.leaver(name, None);
            let is_known = !leaver.members.is_empty() || self.nodes.iter().any(|node| node.name == leaver.name);
            return if is_known { Ok(leaver) } else { Err(format!("{given} is no host, Node or etcd member")) };
        };
        let servers = || self.running().filter(|(other, _)| other.role == Role::Server);
        match &node.found {
            Ok(found) if found.is_blank() => Ok(self.leaver(self.former_name(node, Some(found))?, Some(node))),
            Ok(found) if found.cluster.is_some() && servers().any(|(_, server)| server.cluster != found.cluster) => {
                Err(format!("{} and the servers are not of one cluster; k3s.reset wipes a stranger", node.host))
            }
            Ok(found) => Ok(self.leaver(found.name.clone(), Some(node))),
            Err(_) => Ok(self.leaver(self.former_name(node, None)?, None)),
        }
    }

    /// Of a host that cannot tell. It is never the name of a node that answers elsewhere.
    fn former_name(&self, host: &Bystander, found: Option<&Found>) -> Result<NodeName, String> {
        let is_free = |name: &NodeName| !self.running().any(|(_, found)| found.name == *name);
        let mut free = self.nodes.iter().filter(|node| is_free(&node.name));
        let address = self.addresses.get(&host.host);
        let is_its = |node: &&Registered| {
            node.name == NodeName::new(&host.host) || address.is_some_and(|address| node.addresses.contains(address))
        };
        let name = free.find(is_its).map(|node| node.name.clone());
        name.or(found.map(|found| found.name.clone()).filter(is_free))
            .ok_or_else(|| format!("{} cannot say which Node it was; name the Node instead", host.host))
    }

    fn leaver(&self, name: NodeName, host: Option<&Bystander>) -> Leaver {
        let own = host.and_then(|host| Some(&host.found.as_ref().ok()?.standing.as_ref()?.member));
        let annotated = self.nodes.iter().find(|node| node.name == name).and_then(|node| node.member.as_ref());
        let is_its = |member: &&Member| {
            [own, annotated].contains(&Some(&member.name)) || NodeName::of_member(&member.name) == name
        };
        let members: Vec<Member> = self.members.iter().filter(is_its).cloned().collect();
        let is_server = !members.is_empty() || host.is_some_and(|host| host.role == Role::Server);
        let can_be_stopped = host.is_some_and(|host| host.found.as_ref().is_ok_and(|found| !found.is_blank()));
        Leaver { name, host: host.map(|host| host.host.clone()), members, is_server, can_be_stopped }
    }
}

/// A server that is wiped under a cluster which goes on leaves a dead voter behind, and may take its quorum.
pub fn objections_to_reset(census: &[Bystander], hosts_of_the_run: &[String]) -> Vec<String> {
    let (targets, others): (Vec<&Bystander>, Vec<_>) =
        census.iter().partition(|node| hosts_of_the_run.contains(&node.host));
    let holds_data = |found: &&Found| found.datastore.is_some();
    let objection = |target: &Bystander| {
        let found = match &target.found {
            Ok(found) => Some(found).filter(holds_data)?,
            Err(cause) if target.role == Role::Server => return Some(silence(target, cause)),
            Err(cause) => return Some(format!("{} does not answer ({cause}); leave it out with --limit", target.host)),
        };
        let fellows = others.iter().filter_map(|other| Some((other, other.found.as_ref().ok().filter(holds_data)?)));
        let fellows: Vec<_> = fellows.filter(|(_, fellow)| fellow.cluster == found.cluster).collect();
        let has_dropped_it = |fellow: &Found| {
            let is_its = |member: &Member| found.standing.as_ref().is_some_and(|own| own.member == member.name);
            fellow.condition == Condition::Healthy && fellow.members.as_ref().is_some_and(|all| !all.iter().any(is_its))
        };
        if fellows.iter().any(|(_, fellow)| has_dropped_it(fellow)) {
            return None;
        }
        let Some((other, _)) = fellows.first() else {
            let may_be_fellow =
                |other: &&&Bystander| other.role == Role::Server && found.datastore != Some(Datastore::Sqlite);
            return others
                .iter()
                .filter(may_be_fellow)
                .find_map(|other| Some(silence(other, other.found.as_ref().err()?)));
        };
        Some(format!(
            "{0} is a server of a cluster that goes on with {1}; take it out with k3s.remove -e k3s_remove_nodes={0}",
            target.host, other.host
        ))
    };
    let mut objections: Vec<String> = targets.into_iter().filter_map(objection).collect();
    objections.dedup();
    objections
}

fn silence(server: &Bystander, cause: &str) -> String {
    format!(
        "the server {} does not answer ({cause}), and may still run. Bring it back, or take it out of the inventory \
         if it is gone for good",
        server.host
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k3s::decide::tests::situation;
    use crate::k3s::quorum::Standing;
    use crate::k3s::survey::Condition::{Down, Healthy};

    /// The hosts `host-s1`, ... run as the nodes `s1`, ..., and `host-s4` does not answer.
    fn census() -> Vec<Bystander> {
        let node = |survey: crate::k3s::survey::Survey| {
            let standing =
                Some(Standing { member: format!("{}-0a1b2c3d", survey.host), learner: false, trouble: None });
            let found =
                if survey.host == "s4" { Err("timed out".into()) } else { Ok(Found { standing, ..survey.found }) };
            Bystander { host: format!("host-{}", survey.host), role: survey.wish.role, found }
        };
        situation(&[Healthy, Healthy, Down, Down], &[Healthy]).surveys.into_iter().map(node).collect()
    }

    fn words(text: &str) -> Vec<String> {
        text.split(' ').map(Into::into).collect()
    }

    fn leavers(names: &str) -> Result<String, String> {
        let census = census();
        let node = |name: &str| Registered {
            name: NodeName::new(name),
            addresses: vec![format!("{name}.test")],
            member: None,
        };
        let register = Register {
            census: &census,
            addresses: [("host-s4".into(), "s4.test".into())].into(),
            nodes: ["s1", "s2", "s3", "s4", "a1", "a10"].map(node).into(),
            members: census[0].found.as_ref().unwrap().members.clone().unwrap(),
        };
        let leavers = register.leavers(&words(names), &words("host-s1 host-s2 host-s3 host-s4"))?;
        for leaver in &leavers {
            assert_eq!(leaver.can_be_stopped, !["s4", "a10"].map(NodeName::new).contains(&leaver.name));
        }
        Ok(leavers
            .iter()
            .map(|leaver| format!("{}:{}", leaver.name, leaver.members.len()))
            .collect::<Vec<_>>()
            .join(" "))
    }

    #[test]
    fn nodes_are_named_by_host_or_by_node_and_the_dead_go_first() {
        assert_eq!(leavers("host-s1 S3 s1 host-s4 a10").unwrap(), "a10:0 s4:1 s3:1 s1:1");
        for (names, words) in [("s", "is no host"), ("a1", "outside --limit"), ("s1 s2 s3", "no server would be left")]
        {
            assert!(leavers(names).unwrap_err().contains(words), "{names}");
        }
    }

    #[test]
    fn a_server_is_reset_only_with_its_whole_cluster_or_after_it_has_left() {
        let objections = |census: &[Bystander], hosts| objections_to_reset(census, &words(hosts)).join("\n");
        let mut census = census();
        assert_eq!(objections(&census[..3], "host-s1 host-s2 host-s3") + &objections(&census, "host-a1"), "");
        assert_eq!(objections(&census, "host-s1 host-s2 host-s3"), silence(&census[3], "timed out"));
        assert!(objections(&census, "host-s3").contains("k3s_remove_nodes=host-s3"));
        assert!(objections(&census, "host-s4").contains("does not answer"));
        census[0].found.as_mut().unwrap().members.as_mut().unwrap().remove(2);
        assert_eq!(objections(&census, "host-s3"), "");
    }
}
