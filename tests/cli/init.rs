//! `quorate init`, `completions` and `man`.

use crate::project::Project;

fn token(project: &Project, folder: &str) -> String {
    let text = project.run(&format!("cd {folder} && quorate explain server1 token --reveal")).text();
    text.split('"').nth(1).unwrap().to_owned()
}

#[test]
fn each_project_has_a_token_of_its_own_that_git_never_sees() {
    let project = Project::new(&[("one/.gitignore", "")]);
    project.run("quorate init one && cd one && quorate init ../two --ci gitlab").text();
    let (one, two) = (token(&project, "one"), token(&project, "two"));
    assert!(one.len() == 64 && one != two && !project.read("one/inventory.yml").contains(&one));
    assert_ne!(project.read("one/.secrets/vault-password"), project.read("two/.secrets/vault-password"));
    let tracked = project.run("cd one && git init -q && git add -A && git ls-files").text();
    let expected =
        ".github/actions/quorate/action.yml\n.github/workflows/k3s.yml\n.gitignore\nansible.cfg\ninventory.yml\n";
    assert_eq!(tracked, expected);
    assert_eq!(project.run("stat -c %a one/.secrets/vault-password").text(), "600\n");
    assert!(project.path("two/.gitlab-ci.yml").exists());
}

#[test]
fn nothing_is_overwritten() {
    let project = Project::new(&[("p/inventory.yml", "mine"), ("p/roles/server/tasks/main.yml", "mine")]);
    let text = project.run("ln -s ../elsewhere p/ansible.cfg && quorate init p --roles").text();
    assert!(text.contains("kept  p/inventory.yml") && text.contains("wrote p/playbooks/site.yml"), "{text}");
    assert_eq!([project.read("p/inventory.yml"), project.read("p/roles/server/tasks/main.yml")], ["mine"; 2]);
    assert!(!project.path("elsewhere").exists() && !project.path("p/.secrets").exists());
}

#[test]
fn copied_roles_are_the_ones_that_run() {
    let project = Project::new(&[("password", "mine")]);
    project.run("quorate init p --roles --vault-password-file password").text();
    assert!(!project.path("p/.secrets").exists());
    project.run("cd p && quorate explain server1 token --reveal --vault-password-file ../password").text();
    let plan = |name| project.run(&format!("cd p && quorate plan {name}")).text();
    assert_eq!(plan("playbooks/site.yml"), plan("k3s.site"));
    project.write("p/roles/agent/tasks/main.yml", "- {name: My own, ping: }");
    assert!(plan("playbooks/site.yml").contains("My own"));
    assert!(project.read("p/.github/workflows/k3s.yml").contains("arguments: playbooks/site.yml"));
}

#[test]
fn completions_and_man_pages_know_the_flags() {
    let project = Project::new(&[]);
    let script =
        "source <(quorate completions bash); COMP_WORDS=(quorate run --det); COMP_CWORD=2; _quorate quorate --det run";
    assert_eq!(project.run(&format!("bash -c '{script}; echo $COMPREPLY'")).text(), "--detailed-exitcode\n");
    project.run("quorate man pages").text();
    assert!(project.read("pages/quorate-run.1").contains(r"\-\-detailed\-exitcode"));
    assert!(project.read("pages/quorate-vault-rekey.1").contains("quorate vault rekey"));
}
