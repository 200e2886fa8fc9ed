//! The controller is killed at random points of an install, a change of settings and an upgrade.

use super::*;
use crate::{Suite, cases};

pub const SUITE: Suite =
    Suite { name: "kills", lab: &["--agents", "1"], cases: cases![quorum_holds_and_the_next_run_converges] };

const KILLS: usize = 50;

/// Kills run after run, until one ends by itself. No moment between them goes unwatched.
/// Points are counted in the run's own output, so that they fall among its changes however slow the machine is.
const KILLER: &str = r#"
import random, subprocess, sys, time
random.seed(sys.argv[1])
reached, used = 0, set()
while True:
    run = subprocess.Popen(sys.argv[2:], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    # Some runs die on their way back to where the last one did.
    point, task = random.randint(0, reached) if random.random() < 0.25 else None, ""
    for reached, line in enumerate(run.stdout):
        print(line, end="")
        task = line if line.startswith(("TASK", "GATE")) else task
        # Each change serves once, or a slow machine would never get past it.
        if reached == point or ("changed: [" in line or "k3s will" in line) and (task, line) not in used:
            used.add((task, line))
            # Milliseconds later files are being written, and seconds later k3s is starting.
            time.sleep(2 ** random.uniform(-8, 1))
            run.kill()
            break
    if run.wait() != -9:
        sys.exit(run.returncode)
    print("KILLED after that line")
"#;

fn quorum_holds_and_the_next_run_converges(lab: &Lab) {
    let (mut seed, mut kills) = (0, 0);
    let mut disturb = |playbook: &str| {
        seed += 1;
        let run = lab.watch_through(&["python3", "-uc", KILLER, &seed.to_string()], &[playbook]).exits(0);
        let count = run.output.matches("KILLED ").count();
        eprintln!("{playbook}: {count} kills");
        assert_ne!(count, 0, "{}", run.output);
        assert_is_one_ready_cluster(lab, 3);
        assert_eq!(lab.run(&["k3s.site"]).exits(0).total("changed"), 0, "{}", run.output);
        (run, count)
    };
    loop {
        set(lab, "group_vars/all", json!({}));
        let (run, installing) = disturb("k3s.site");
        run.shows("distinct_cluster_ids", 1).shows("seconds_without_quorum", 0.0);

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
