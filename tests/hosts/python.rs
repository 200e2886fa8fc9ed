//! Python modules and action plugins over SSH: what a local connection cannot show.

use std::process::{Command, Stdio};

use crate::connection::{HOST, tasks};
use crate::lab::{Lab, REPOSITORY, eventually, succeed};
use crate::{Suite, cases};

pub const SUITE: Suite = Suite {
    name: "python",
    lab: &["--servers", "1", "--agents", "0"],
    cases: cases![
        each_account_has_one_warm_interpreter_and_no_argument_shows,
        a_shell_carrier_and_a_damaged_cache_change_nothing,
        a_dead_interpreter_fails_one_task_and_a_changed_login_is_followed,
        an_action_plugin_moves_large_files_and_chooses_its_account,
        a_module_ends_with_a_killed_controller,
        an_unpolled_job_needs_the_controller_only_if_the_host_has_no_python,
    ],
};

/// Reports where it runs, and where another user could have seen its secret.
const PROBE: &str = r#"
import getpass, grp, os, signal, subprocess, time
from ansible.module_utils.basic import AnsibleModule

module = AnsibleModule({"secret": {"no_log": True}, "act": {}, "run": {}})
if module.params["act"] == "kill":
    os.kill(os.getppid(), signal.SIGKILL)
if module.params["act"] == "hang":
    subprocess.call(["sleep", "987"])
if module.params["run"]:
    subprocess.check_call(module.params["run"], shell=True)
shown = []
if module.params["secret"]:
    search = "grep -lsaf - /proc/[0-9]*/cmdline; grep -rlsaf /dev/fd/3 /tmp /var/tmp /home /root 3<<E\n$SOUGHT\nE"
    shown = subprocess.run(["su", "nobody", "-s", "/bin/sh", "-c", search], input=module.params["secret"], text=True,
        env={"SOUGHT": module.params["secret"], "PATH": "/usr/bin"}, capture_output=True).stdout.split()
groups = sorted(grp.getgrgid(group).gr_name for group in os.getgroups())
module.exit_json(user=getpass.getuser(), parent=os.getppid(), shown=shown, groups=groups)
"#;

const COURIER: &str = r#"
from ansible.plugins.action import ActionBase

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        remote = self._make_tmp_path() + "large"
        self._transfer_file(task_vars["playbook_dir"] + "/large", remote)
        self._connection.fetch_file(remote, task_vars["playbook_dir"] + "/returned")
        users = [self._low_level_execute_command("id -un", sudoable=sudoable)["stdout"].strip() for sudoable in (False, True)]
        return {"users": "+".join(users + [self._execute_module("probe", {}, task_vars=task_vars)["user"]])}
"#;

fn prepare(lab: &Lab) {
    let programs = succeed(&mut Command::new(format!("{REPOSITORY}/tests/python/runtime")));
    lab.write("ansible.cfg", &format!("[quorate]\npython = {}/python\n", programs.trim()));
    lab.write("library/probe.py", PROBE);
}

fn each_account_has_one_warm_interpreter_and_no_argument_shows(lab: &Lab) {
    prepare(lab);
    let play = r#"
- {probe: , register: own}
- {probe: , register: nobody, become: true, become_user: nobody}
- {probe: {secret: "{{ 'sword' }}fish"}, environment: {GIVEN: swordfish}, register: root, become: true}
- {probe: {secret: "{{ 'sword' }}fish"}, register: job, become: true, async: 100, poll: 1}
- {probe: , register: again}
- debug:
    msg: "{{ own.user }}+{{ nobody.user }}+{{ root.user }}+{{ own.parent == again.parent }}+{{ root.shown + job.shown }}""#;
    tasks(lab, play, &[]).exits(0).says("debian+nobody+root+True+[]");
    assert_eq!(lab.shell(HOST, "grep -rl swordfish /tmp /var/tmp /home /root || :"), "");
}

fn a_shell_carrier_and_a_damaged_cache_change_nothing(lab: &Lab) {
    prepare(lab);
    lab.write("library/words", "#!/bin/sh\n. \"$1\"; echo \"{\\\"said\\\": \\\"$word $(stat -c %a \"${1%/*}\")\\\"}\"");
    let play = r#"
- probe: {run: find ~/.cache/quorate/modules-1 -name probe.py -delete}
- {probe: , register: mended}
- {words: word=hello, register: words}
- debug: {msg: "{{ mended.user }}+{{ words.said }}"}"#;
    tasks(lab, play, &["--become"]).exits(0).says("root+hello 700");
    let mut agentless = controller(lab, "play.yml");
    assert!(succeed(agentless.env("QUORATE_NO_AGENT", "1")).contains("debian+hello 700"));
}

fn a_dead_interpreter_fails_one_task_and_a_changed_login_is_followed(lab: &Lab) {
    prepare(lab);
    let play = r#"
- {probe: act=kill, ignore_errors: true}
- {probe: , register: idle}
# `kill` returns before the death, and a job that was sent to a dying interpreter is rightly never sent again.
- shell: kill -9 {{ idle.parent }}; while kill -0 {{ idle.parent }}; do sleep 0.1; done; sleep 1
- probe:
- {probe: {run: "useradd -m guest"}, become: true}
- {probe: , become: true, become_user: guest}
- {probe: {run: "usermod -aG games guest"}, become: true}
- {probe: , become: true, become_user: guest, register: guest}
- {user: {name: guest, state: absent}, become: true}
- debug: {msg: "{{ guest.groups | join('+') }}"}"#;
    tasks(lab, play, &[]).exits(0).says("ended with status 137").says("games+guest");
}

fn an_action_plugin_moves_large_files_and_chooses_its_account(lab: &Lab) {
    prepare(lab);
    let large: String = (0..700_000).map(|number| format!("{number}\n")).collect();
    lab.write("large", &large);
    lab.write("action_plugins/courier.py", COURIER);
    tasks(lab, "- courier:", &["--become", "-v"]).exits(0).says("debian+root+root");
    assert!(std::fs::read_to_string(lab.path("returned")).unwrap() == large);
    assert_eq!(lab.shell(HOST, "ls -A /home/debian/.ansible/tmp"), "");
}

fn a_module_ends_with_a_killed_controller(lab: &Lab) {
    prepare(lab);
    let remote = || lab.shell(HOST, "pgrep -af '^sleep 987|<[q]uorate>' || true");
    lab.write("hang.yml", "- {hosts: all, gather_facts: false, tasks: [{probe: act=hang, become: true}]}");
    let mut running = controller(lab, "hang.yml").stdout(Stdio::null()).spawn().unwrap();
    eventually("the module hangs", || remote().contains("sleep 987"));
    running.kill().unwrap();
    running.wait().unwrap();
    eventually("the host is left alone", || remote().is_empty());
}

fn an_unpolled_job_needs_the_controller_only_if_the_host_has_no_python(lab: &Lab) {
    const STAYS: &str = "which must stay up";
    prepare(lab);
    let start = r#"
- {wait_for: {path: /tmp/go}, async: 100, poll: 0, register: job}
- copy: {dest: /tmp/job, content: "{{ job.ansible_job_id }}"}"#;
    let collect = r#"
- {command: cat /tmp/job, register: id}
- command: touch /tmp/go
- {async_status: {jid: "{{ id.stdout }}"}, register: job, until: job.finished, retries: 300, delay: 0.2}
- {command: rm /tmp/go, failed_when: job.path != '/tmp/go'}"#;
    tasks(lab, start, &[]).exits(0).never_says(STAYS);
    assert_ne!(lab.shell(HOST, "pgrep -f '[r]unner.py' || true"), "");
    tasks(lab, collect, &[]).exits(0);
    tasks(lab, start, &["-e", "ansible_python_interpreter=/absent"]).exits(0).says(STAYS);
    tasks(lab, collect, &[]).exits(0);
}

fn controller(lab: &Lab, playbook: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quorate"));
    command.args(["run", "-i", "inventory.yml", playbook]).current_dir(lab.path("")).env("HOME", lab.path(""));
    command.stdin(Stdio::null());
    command
}
