//! `policy-rc.d`, which tells Debian's package scripts whether they may start services.

use std::path::PathBuf;

use crate::host::{Attributes, Content, Write};
use crate::modules::Failure;
use crate::modules::files::Disk;

const POLICY: &str = "/usr/sbin/policy-rc.d";

/// Does `work` under the task's `policy_rc_d`, and then puts the host's own policy back.
pub async fn during<T>(disk: &Disk<'_>, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let call = disk.call;
    let Some(status) = call.args.int("policy_rc_d") else { return work.await };
    let aside = PathBuf::from(format!("{POLICY}.quorate-{:08x}", rand::random::<u32>()));
    let undo = if disk.host.inspect(POLICY, false, None).await?.is_some() {
        call.prepare(Write::Rename { from: POLICY.into(), to: aside.clone() }).await?;
        Write::Rename { from: aside, to: POLICY.into() }
    } else {
        Write::Remove { path: POLICY.into() }
    };
    let content = Content::Bytes(format!("#!/bin/sh\nexit {status}\n").into());
    let result =
        match call.prepare(Write::File { path: POLICY.into(), content, attributes: Attributes::mode(0o755) }).await {
            Ok(_) => work.await,
            Err(failure) => Err(failure),
        };
    call.prepare(undo).await?;
    result
}
