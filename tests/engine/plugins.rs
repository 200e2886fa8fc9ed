//! Python plugins that are slow, crash or hang, and runs that lack Python. `tests/python/cases` has what Ansible records.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::LazyLock;

use crate::project::Project;

static PYTHON: LazyLock<String> = LazyLock::new(|| {
    let output = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/python/runtime")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    format!("{}/python", String::from_utf8(output.stdout).unwrap().trim_end())
});

fn configured(project: Project, settings: &str) -> Project {
    let settings = project.lines("ansible.cfg").join("\n") + "\n" + settings;
    project.with("ansible.cfg", &settings)
}

pub fn with_python(project: Project) -> Project {
    configured(project, &format!("[quorate]\npython = {}\n", *PYTHON))
}

/// The only Python that Quorate may try leaves the file `started`, and has nothing.
pub fn without_python(project: Project) -> Project {
    let project = project.with("python", "#!/bin/sh\ntouch started; exit 1");
    fs_err::set_permissions(project.path("python"), PermissionsExt::from_mode(0o755)).unwrap();
    configured(project, "[quorate]\npython = ./python\n")
}

/// Each host calls the lookup with its own name, and then notes that it has gone on.
fn looking_up(hosts: &str, body: &str) -> Project {
    let playbook = "
- hosts: all
  tasks:
    - debug: {msg: \"{{ lookup('own', inventory_hostname) }}\"}
    - raw: echo {{ inventory_hostname }} {{ lookup('own', 'again') }} >> went_on
";
    let plugin = format!(
        "import os, subprocess, time\nfrom ansible.plugins.lookup import LookupBase\n\
         def act(host):\n{body}\n\
         class LookupModule(LookupBase):\n    def run(self, terms, variables):\n        return [act(terms[0])]\n"
    );
    with_python(Project::new(hosts, playbook).with("lookup_plugins/own.py", &plugin))
}

#[test]
fn a_slow_lookup_does_not_stall_the_other_hosts() {
    let meet = "    open(host, 'w').close()
    for _ in range(1200):
        if os.path.exists('a') and os.path.exists('b'):
            return 'met'
        time.sleep(0.05)
    raise TimeoutError('alone')";
    looking_up("a,b", meet).run(&[]).exits(0);
}

#[test]
fn a_crash_fails_only_its_task_and_shows_where_it_was() {
    let crash = "    if host == 'raises': {}['lacking']
    if host == 'aborts': os.abort()
    if host == 'exits': os._exit(3)
    return 'fine'";
    let project = looking_up("raises,aborts,exits,well", crash);
    let outcome = project.run(&[]);
    outcome.exits(2).says("KeyError: 'lacking'").says("line 4, in act").says("PLAY RECAP");
    outcome.says("Python ended without an answer").says("line 5 in act");
    assert_eq!(project.lines("went_on"), ["well fine"]);
}

#[test]
fn a_hang_fails_its_task_and_what_it_started_is_ended() {
    // Quorate's output would stay open as long as this program lives.
    let project =
        looking_up("hangs,well", "    if host == 'hangs': subprocess.run(['sleep', '1000'])\n    return 'fine'");
    let project = configured(project, "plugin_timeout = 10\n");
    project.run(&[]).exits(2).says("Python gave no answer for 10 s").says("line 4 in act").says("PLAY RECAP");
    assert_eq!(project.lines("went_on"), ["well fine"]);
}

#[test]
fn a_plugin_leaves_nothing_behind_for_the_next_call() {
    let body = "    seen = os.environ.get('LEFT', 'clean' if os.path.exists('site.yml') else 'moved')
    os.environ['LEFT'] = 'dirty'
    os.chdir('/')
    return seen";
    let project = looking_up("a", body);
    project.run(&[]).exits(0);
    assert_eq!(project.lines("went_on"), ["a clean"]);
}

#[test]
fn a_callback_that_dies_does_not_fail_the_run() {
    let callback = "import os\nfrom ansible.plugins.callback import CallbackBase\nclass CallbackModule(CallbackBase):\n    \
        CALLBACK_VERSION = 2.0\n    def v2_runner_on_ok(self, result): os.abort()\n    \
        def v2_playbook_on_play_start(self, play): self._display.display('from the callback')\n";
    let project =
        Project::new("a", "- hosts: all\n  tasks: [{ping: }, {ping: }]").with("callback_plugins/own.py", callback);
    let project = with_python(project);
    project.run(&[]).exits(0).says("from the callback").says("the callbacks get no more events").says("ok=2");
    let json = project.command(&["run", "site.yml", "--output", "json"]).output().unwrap().stdout;
    assert!(String::from_utf8(json).unwrap().lines().all(|line| line.starts_with('{')));
}

const FILTERS: &str =
    "class FilterModule:\n    def filters(self):\n        return {'own': ', '.join, 'to_json': str}\n";

#[test]
fn plugins_that_are_not_used_start_no_python() {
    let playbook = "- hosts: all\n  tasks:\n    - debug: {msg: \"{{ [1] | join | default(lookup('env', 'HOME')) }}\"}";
    let shy = "class CallbackModule:\n    CALLBACK_NEEDS_ENABLED = True\n";
    let project =
        Project::new("a", playbook).with("filter_plugins/own.py", FILTERS).with("callback_plugins/shy.py", shy);
    let project = without_python(project.with("lookup_plugins/own.py", ""));
    project.run(&[]).exits(0).never_says("WARNING");
    assert!(!project.path("started").exists());
}

#[test]
fn what_is_missing_is_named_up_front_and_fails_only_the_task_that_needs_it() {
    let playbook =
        "- hosts: all\n  tasks:\n    - name: First\n      ping:\n    - {include_tasks: more.yml, when: reach | bool}";
    let more = "- debug: {msg: '{{ [] | own }}'}\n- acme.absent.module:\n  when: module is defined";
    let project = || Project::new("a", playbook).with("more.yml", more).with("filter_plugins/own.py", FILTERS);

    let lacking = without_python(project());
    lacking
        .run(&["-e", "reach=no"])
        .exits(0)
        .says("this run may need Python, for the filter own, the module acme.absent.module");
    lacking.run(&["-e", "reach=yes"]).exits(2).says("the filter plugin 'own' cannot be loaded").says("more.yml:1");

    let having = with_python(project());
    let advice = "quorate galaxy collection install acme.absent";
    having.run(&["-e", "reach=yes"]).exits(0).says(advice).never_says("may need Python");
    having.run(&["-e", "reach=yes module=1"]).exits(2).says("more.yml:2");
}

#[test]
fn a_native_filter_never_stands_in_for_the_projects_own() {
    let playbook = "- hosts: all\n  tasks:\n    - debug: {msg: '{{ 1 | to_json }}'}";
    let project = without_python(Project::new("a", playbook).with("filter_plugins/own.py", FILTERS));
    project.run(&[]).exits(2).says("the filter plugin 'to_json' cannot be loaded");
}

#[test]
fn a_run_does_not_go_on_without_the_variables_of_a_plugin() {
    let project = Project::new("a", "- hosts: all\n  tasks: [{raw: touch ran}]");
    let project = without_python(project.with("vars_plugins/own.py", "class VarsModule: pass"));
    project.run(&[]).exits(4).says("the vars plugin 'own' cannot be loaded");
    assert!(!project.path("ran").exists());
}

#[test]
fn windows_hosts_are_refused_by_name() {
    let project =
        Project::new("a ansible_shell_type=powershell,b ansible_connection=winrm", "- hosts: all\n  tasks: [{ping: }]");
    project.run(&[]).exits(2).says("'powershell'").says("Windows").says("'winrm'");
}

#[test]
fn exec_runs_callbacks_only_if_it_is_asked_to() {
    let callback = "from ansible.plugins.callback import CallbackBase
class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = 'notification'
    def v2_playbook_on_play_start(self, play):
        self._display.display('heard of ' + play.get_name())";
    let arguments = ["exec", "localhost", "-m", "debug", "--playbook-dir", "."];
    let project = |settings| {
        let project = with_python(Project::new("a", "").with("callback_plugins/ear.py", callback));
        let all = project.lines("ansible.cfg").join("\n").replacen("[defaults]", &format!("[defaults]\n{settings}"), 1);
        project.with("ansible.cfg", &all)
    };
    project("stdout_callback = json").quorate(&arguments).exits(0).says("localhost | SUCCESS").never_says("heard of");
    project("bin_ansible_callbacks = true").quorate(&arguments).exits(0).says("heard of Ansible Ad-Hoc");
}

#[test]
fn a_listing_leaves_out_a_vars_plugin_that_waits_for_tasks() {
    let plugin = |stage| {
        format!(
            "DOCUMENTATION = 'options: {{stage: {{type: str, default: {stage}}}}}'
from ansible.plugins.vars import BaseVarsPlugin
class VarsModule(BaseVarsPlugin):
    def get_vars(self, loader, path, entities):
        return {{'from_{stage}': 1}}"
        )
    };
    let project = Project::new("a", "").with("vars_plugins/late.py", &plugin("task"));
    let project = with_python(project.with("vars_plugins/ever.py", &plugin("all")));
    project
        .quorate(&["inventory", "--playbook-dir", ".", "--host", "a"])
        .exits(0)
        .says("from_all")
        .never_says("from_task");
}
