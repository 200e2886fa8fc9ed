//! How a node comes into the cluster: with which token, and through which server.

use crate::k3s::cluster::installation_of;
use crate::k3s::decide::{Assignment, Start};
use crate::k3s::flags::Flags;
use crate::k3s::layout::Layout;
use crate::k3s::node::{Datastore, Installation};
use crate::k3s::role::Role;
use crate::k3s::token::Token;
use crate::modules::{Call, Failure};

/// Stands in check mode for what a server that was not really started would have supplied.
const NOT_YET_KNOWN: &str = "(known once the first server runs)";

pub struct Entry {
    pub token: Token,
    pub join: Flags,
    /// The choice is made now, and not kept from an earlier run.
    pub is_new: bool,
}

pub async fn of(call: &Call<'_>, layout: &Layout, assignment: &Assignment) -> Result<Entry, Failure> {
    let needs_sponsor = layout.wanted.role == Role::Agent || assignment.start == Start::Join;
    let sponsor = match assignment.sponsor.as_ref().filter(|_| needs_sponsor) {
        Some(host) => Some(installation_of(call, host).await.map_err(|failure| {
            Failure::new(format!("the server {host}, which has the cluster's token, does not answer: {failure}"))
        })?),
        None => None,
    };
    let token = token(call, layout, assignment, sponsor.as_ref()).await?;
    call.conceal(token.password());

    let leads_nowhere = |join: &Flags| {
        layout.wanted.role == Role::Agent
            && join.text("server").is_some_and(|url| !layout.wanted.endpoint.is_a_server_url(url))
    };
    if let Some(join) = layout.found_join().filter(|join| assignment.start == Start::Resume && !leads_nowhere(join)) {
        return Ok(Entry { token, join, is_new: false });
    }
    let join = choose(call, layout, assignment, sponsor.as_ref()).await?;
    Ok(Entry { token, join, is_new: true })
}

async fn token(
    call: &Call<'_>,
    layout: &Layout,
    assignment: &Assignment,
    sponsor: Option<&Installation>,
) -> Result<Token, Failure> {
    let (given, found) = (layout.token.clone(), &layout.found);
    let token = match (layout.wanted.role, sponsor) {
        // The long form, which lets the agent check that it has reached this very cluster.
        (Role::Agent, Some(server)) => server.token("agent-token").await?.or(given),
        (Role::Agent, None) => given,
        (Role::Server, Some(server)) => given.or(server.token("token").await?),
        (Role::Server, None) => {
            let from_an_earlier_try = || found.flags.text("token").and_then(Token::new);
            let fresh = || (assignment.start == Start::Found).then(Token::generate);
            given.or(found.token("token").await?).or_else(from_an_earlier_try).or_else(fresh)
        }
    };
    let token = token.or_else(|| Token::new(NOT_YET_KNOWN).filter(|_| call.check_mode()));
    token.ok_or_else(|| Failure::new("the cluster's token cannot be found; set `token` in the inventory"))
}

async fn choose(
    call: &Call<'_>,
    layout: &Layout,
    assignment: &Assignment,
    sponsor: Option<&Installation>,
) -> Result<Flags, Failure> {
    let (wanted, mut join) = (&layout.wanted, Flags::default());
    let has_own_server = layout.flags.text("server").is_some();
    if wanted.role == Role::Agent {
        if wanted.endpoint.is_a_server() && !has_own_server {
            join.set("server", wanted.endpoint.url());
        }
        return Ok(join);
    }
    // So that `api_endpoint` can later move from one server to another without a restart.
    join.add("tls-san+", &wanted.address);
    if layout.datastore() != Datastore::Etcd || has_own_server {
        return Ok(join);
    }
    match (assignment.start, layout.found.flags.text("server")) {
        (Start::Join, _) => {
            let url = match sponsor {
                Some(sponsor) => sponsor.join_url(|member, own| member == own).await?,
                None => None,
            };
            let url = url.or_else(|| call.check_mode().then(|| NOT_YET_KNOWN.into()));
            let host = assignment.sponsor.as_deref().unwrap_or_default();
            join.set(
                "server",
                url.ok_or_else(|| {
                    Failure::new(format!("{host}, through which it was to join, cannot list etcd's members"))
                })?,
            );
        }
        (Start::Resume, Some(as_before)) => join.set("server", as_before),
        _ => join.set("cluster-init", "true"),
    }
    Ok(join)
}
