use crate::project::Project;

#[test]
fn a_module_is_described_under_any_of_its_names() {
    let project = Project::new(&[]);
    let page = project.run("quorate doc systemd").text();
    assert!(page.starts_with("ansible.builtin.systemd_service"), "{page}");
    assert_eq!(project.run("quorate doc ansible.builtin.systemd_service").text(), page);

    let pages = project.run("quorate doc slurp get_url").text();
    for line in [
        "  src, path (text, required)\n      The file on the host.\n",
        "  armor (boolean, default true)\n",
        "`ciphers`",
    ] {
        assert!(pages.contains(line), "{line:?} is not in:\n{pages}");
    }
}

#[test]
fn every_listed_module_has_a_page() {
    let project = Project::new(&[]);
    let list = project.run("quorate doc").text();
    assert_eq!(project.run("quorate doc --list").text(), list);
    let names: Vec<&str> = list.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(names.contains(&"ansible.builtin.copy") && names.contains(&"quorate.k3s.node_ready"), "{list}");
    project.run(&format!("quorate doc {}", names.join(" "))).text();
}

#[test]
fn a_misspelt_name_gets_a_suggestion_and_no_page() {
    let outcome = Project::new(&[]).run("quorate doc copy lineinfle");
    outcome.assert_fails(1, "lineinfile");
    assert_eq!(outcome.stdout, "");
}
