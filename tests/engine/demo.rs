//! The README's first command, on a copy of its folder.

use crate::project::Project;

#[test]
fn the_demo_rolls_in_batches_and_its_gate_can_stop_it() {
    let project = Project::new("", include_str!("../../examples/demo/roll.yml"))
        .with("hosts", include_str!("../../examples/demo/hosts"));
    project.run(&["--check", "--diff"]).exits(0);
    assert!(!project.path("out").exists());

    let outcome = project.run(&[]);
    assert_eq!(outcome.exits(0).text.matches("GATE [The server serves the release]").count(), 3);
    assert_eq!(project.lines("out/web5/serving"), ["1"]);

    project.run(&["-e", "release=2 broken=web2"]).exits(2).says("failed for web2").says("web4, web5");
    assert_eq!([project.lines("out/web3/serving"), project.lines("out/web4/release")], [["2"], ["1"]]);
}
