//! The controller is killed at random points of an install, a change of settings and an upgrade.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::*;
use crate::{Suite, cases};

pub const SUITE: Suite =
    Suite { name: "kills", lab: &["--agents", "1"], cases: cases![quorum_holds_and_the_next_run_converges] };

const KILLS: usize = 50;
const MOST_IN_A_ROW: usize = 9;

/// Each run gets further than the last, until one ends by itself. No moment between them goes unwatched.
const KILLER: &str = r#"for seconds in $0; do
    timeout --foreground --signal=KILL "$seconds" "$@"; status=$?
    [ $status = 137 ] || exit $status
    echo "KILLED after $seconds s"
done; exec "$@""#;

fn quorum_holds_and_the_next_run_converges(lab: &Lab) {
    let (mut random, mut kills) = (StdRng::seed_from_u64(1), 0);
    let mut disturb = |playbook: &str| {
        // As many points fall in the first second, when files are written, as in the waits that follow.
        let points = (0..MOST_IN_A_ROW).map(|_| format!("{:.2} ", 2_f64.powf(random.random_range(-2.0..4.0))));
        let run = lab.watch_through(&["sh", "-c", KILLER, &points.collect::<String>()], &[playbook]).exits(0);
        let count = run.output.matches("KILLED after").count();
        eprintln!("{playbook}: {count} kills");
        assert_is_one_ready_cluster(lab, 3);
        assert_eq!(lab.run(&["k3s.site"]).exits(0).total("changed"), 0, "{}", run.output);
        (run, count)
    };
    loop {
        set(lab, "group_vars/all", json!({}));
        let (run, installing) = disturb("k3s.site");
        run.shows("distinct_cluster_ids", 1);

        set(lab, "group_vars/all", json!({"extra_server_args": "--node-label tier=one"}));
        let (run, changing) = disturb("k3s.site");
        run.kept_quorum();
        assert_eq!(lab.shell("server1", "kubectl get nodes -l tier=one -o name").lines().count(), 3);

        for host in &HOSTS[..4] {
            set(lab, &format!("host_vars/{host}"), json!({"k3s_version": NEW}));
        }
        let (run, upgrading) = disturb("k3s.upgrade");
        run.kept_quorum();
        assert_eq!(column(lab, "version"), json!([NEW; 4].to_vec()));

        kills += installing + changing + upgrading;
        if kills >= KILLS {
            break;
        }
        for host in &HOSTS[..4] {
            lab.control(&["wipe", host]);
            set(lab, &format!("host_vars/{host}"), json!({}));
        }
    }
}
