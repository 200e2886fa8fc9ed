//! Marker strings that must be in no output.

use crate::debugger::typing;
use crate::plugins::with_python;
use crate::project::{Outcome, Project};

const LOUD: &[&str] = &["run", "site.yml", "-vvvv", "--diff", "--vault-password-file", "password"];

fn with_vault(project: Project, files: &[(&str, &str)]) -> Project {
    let project = files.iter().fold(project, |project, (name, text)| project.with(name, text));
    let project = project.with("password", "MARKvault");
    let names = files.iter().map(|(name, _)| *name);
    let encrypt = ["vault", "encrypt", "--vault-password-file", "password"];
    project.quorate(&encrypt.into_iter().chain(names).collect::<Vec<_>>()).exits(0);
    project
}

/// With the debug log and the log file too.
fn loudly(project: &Project) -> Outcome {
    let output = project.command(LOUD).env("RUST_LOG", "trace").env("ANSIBLE_LOG_PATH", "run.log").output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    Outcome { code: output.status.code(), text: text + &project.lines("run.log").join("\n") }
}

#[test]
fn vault_values_are_masked_wherever_they_go_and_reach_the_host_whole() {
    let playbook = r#"
- name: "play {{ token }}"
  hosts: all
  vars_files: [vault.yml, inline.yml]
  ignore_errors: true
  tasks:
    - {name: "task {{ token }}", debug: {msg: "<{{ token }}> {{ inline }} {{ odd }} {{ number }}"}}
    - debug: {msg: "{{ [odd | to_json, odd | quote, odd | urlencode, token | b64encode, {token: 1}] }}"}
    - {command: "echo {{ item }}", loop: ["{{ token }}", {key: "{{ odd }}"}], register: echoed}
    - debug: {var: echoed}
    - set_fact: {bytes: "{{ token.encode() }}"}
    - debug: {var: members}
    - {shell: "echo {{ token }} >&2; false", retries: 1, delay: 0}
    - {fail: {msg: "{{ key }}"}}
    - debug: {msg: "{{ {}[token] }}"}
    - {include_tasks: inner.yml, loop: ["{{ token }}"]}
    - copy: {dest: file, content: "a={{ token }}\n{{ key | indent(2) }}"}
    - copy: {dest: file, content: "a={{ inline }}\n{{ key | indent(2) }}"}
    - copy: {dest: copy, src: whole.txt}
    - debug: {msg: "{{ lookup('file', 'whole.txt') }} {{ lookup('file', 'password') }}"}
    - pause: {seconds: 1, prompt: "{{ token }}"}
    - set_stats: {data: {token: "{{ token }}"}}
  gates:
    - {shell: "echo {{ token }}; false", deadline: 0}
"#;
    let values = "token: MARKtoken\nodd: MARK'\"é\\ x\nnumber: 73737373\nmembers: !!set {MARKmember}\nkey: |\n  MARK first\n  MARK second\n";
    let project = Project::new("a", playbook).with("inner.yml", "- ping:");
    let project = with_vault(project, &[("vault.yml", values), ("whole.txt", "MARK whole\n")]);
    let encrypt = "vault encrypt_string --vault-id password -n inline MARKinline --output inline.yml";
    project.quorate(&encrypt.split(' ').collect::<Vec<_>>()).exits(0);
    let outcome = loudly(&project);
    outcome.exits(2).never_says("MARK").never_says("TUFSS3Rva2Vu").never_says("73737373");
    outcome.says("TASK [task ********]").says("<********>").says("-a=********\n+a=********(new)\n").says("GATE FAILED");
    assert_eq!(project.lines("file"), ["a=MARKinline", "MARK first", "  MARK second"]);
}

#[test]
fn short_values_are_masked_only_where_they_are_shown_alone() {
    let playbook = r#"
- hosts: all
  vars_files: [vault.yml]
  tasks:
    - debug: {var: pin}
    - debug: {msg: "{{ user }}"}
    - {name: yes to root, debug: {msg: "ok, root has 1 file in changed_files"}}
    - ping:
"#;
    let values = "{pin: 4711, user: root, flag: 'yes', count: 1, state: ok, word: changed}";
    let project = with_vault(Project::new("a", playbook), &[("vault.yml", values)]);
    let outcome = project.quorate(LOUD);
    outcome.exits(0).says(r#""pin": "********""#).says(r#""msg": "********""#).says(r#""changed": false"#);
    outcome.says("TASK [yes to root]").says("ok, root has 1 file in changed_files");
    let shown = project.command(LOUD).env("QUORATE_SHOW_SECRETS", "1").output().unwrap();
    assert!(String::from_utf8(shown.stdout).unwrap().contains(r#""pin": 4711"#));
}

#[test]
fn passwords_and_secret_arguments_stay_masked_in_later_tasks() {
    let playbook = r#"
- hosts: all
  ignore_errors: true
  tasks:
    - debug: {var: "hostvars[inventory_hostname]"}
    - debug: {msg: "is {{ ansible_become_password }}"}
    - uri: {url: "none://x", url_username: u, url_password: "{{ lookup('file', 'plain') }}"}
    - command: cat plain
"#;
    let project = Project::new("a ansible_password=MARKlogin ansible_become_password=MARKsudo", playbook);
    loudly(&project.with("password", "x").with("plain", "MARKargument"))
        .exits(0)
        .never_says("MARK")
        .says("is ********");
}

#[test]
fn no_log_holds_through_loops_retries_failures_and_diffs() {
    let playbook = r#"
- hosts: all
  no_log: true
  ignore_errors: true
  tasks:
    - {shell: "echo {{ item }}; false", loop: ["{{ hidden }}"], retries: 1, delay: 0}
    - {command: "echo {{ item }}", loop: ["{{ hidden }}"], when: false}
    - {command: "{{ hidden }}", async: 20, poll: 1}
    - copy: {dest: file, content: "{{ hidden }}"}
    - file: {path: file, state: "{{ hidden }}"}
    - debug: {msg: "{{ {}[hidden] }}"}
    - {debug: {msg: "{{ hidden }}"}, no_log: }
    - {debug: , loop: "{{ hidden }}"}
    - {debug: , loop: [1], loop_control: {label: "{{ {}[hidden] }}"}}
    - {include_tasks: inner.yml, loop: ["{{ hidden }}"]}
    - pause: {seconds: 1, prompt: "{{ hidden }}"}
  gates:
    - {shell: "echo {{ hidden }}; false", deadline: 0, no_log: true}
"#;
    let project = Project::new("a hidden=MARKhidden", playbook).with("inner.yml", "- ping:").with("password", "x");
    loudly(&project).exits(2).never_says("MARK").says("ignored=");
}

/// The vault has `token`, and `ansible.cfg` names its password.
fn with_token(hosts: &str, playbook: &str) -> Project {
    let project = with_vault(Project::new(hosts, playbook), &[("vault.yml", "token: MARK\"&<token")]);
    let settings = project.lines("ansible.cfg").join("\n") + "\nvault_password_file = password\n";
    project.with("ansible.cfg", &settings)
}

#[test]
fn what_python_reads_or_decrypts_is_masked() {
    let playbook = r#"
- hosts: all
  vars_files: [inline.yml]
  vars: {ansible_su_pass: "{{ 'mark' | upper }}rendered"}
  tasks:
    - {tell: , ignore_errors: true}
    - debug: {msg: "found {{ lookup('load', 'vault.yml') }}"}
"#;
    let action = r#"
from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        read = [task_vars["inline"], task_vars["ansible_doas_pass"], self._templar.template(task_vars["ansible_su_pass"])]
        return {"failed": True, "msg": "tried " + " ".join(map(str, read))}
"#;
    let lookup = r#"
from ansible.plugins.lookup import LookupBase
class LookupModule(LookupBase):
    def run(self, terms, variables):
        return [self._loader.load_from_file(terms[0])["token"]]
"#;
    let project = with_token("a ansible_doas_pass=MARKdoas", playbook);
    project.quorate(&["vault", "encrypt_string", "-n", "inline", "MARKinline", "--output", "inline.yml"]).exits(0);
    let project = with_python(project.with("action_plugins/tell.py", action).with("lookup_plugins/load.py", lookup));
    project.run(&[]).exits(0).never_says("MARK").says("tried ******** ******** ********").says("found ********");
}

#[test]
fn a_python_module_shows_no_secret_however_it_ends() {
    let playbook = r#"
- hosts: all
  vars_files: [vault.yml]
  vars: {ansible_python_interpreter: python3, endings: [succeed, fail, crash, babble]}
  ignore_errors: true
  tasks:
    - {careless: {secret: "MARK\"é{{ 1 }}", ending: "{{ item }}"}, loop: "{{ endings }}"}
    - {careless: {plain: "{{ token }}", ending: "{{ item }}"}, loop: "{{ endings }}"}
    - {careless: {plain: MARKhidden, ending: "{{ item }}"}, loop: "{{ endings }}", no_log: true}
    - {careless: {secret: MARKretried, ending: fail}, retries: 1, delay: 0}
    - {careless: {secret: MARKrefused, ending: MARKrefused}}
    - {careless: {secret: MARKjob, ending: "{{ item }}"}, loop: [succeed, crash], async: 100, poll: 1}
"#;
    let module = r#"
import json, sys
from ansible.module_utils.basic import AnsibleModule
module = AnsibleModule({"secret": {"no_log": True}, "plain": {}, "ending": {"choices": ["succeed", "fail", "crash", "babble"]}})
word, ending = module.params["secret"] or module.params["plain"], module.params["ending"]
module.warn(f"warned of {word}.")
module.deprecate(f"dropped {word}.", version="9")
if ending == "succeed":
    module.exit_json(changed=True, said=f"said {word}.", diff={"before": "", "after": f"wrote {word}."})
if ending == "fail":
    module.fail_json(msg=f"failed with {word}.")
if ending == "crash":
    raise ValueError(f"crashed on {word}.")
print(f"printed {word}.")
sys.stderr.write(json.dumps({"debug": f"logged {word}."}))
sys.exit(f"left with {word}.")
"#;
    let outcome = loudly(&with_python(with_token("a", playbook).with("library/careless.py", module)));
    outcome.exits(0).never_says("MARK").says("ignored=6");
    for verb in ["warned of", "dropped", "said", "wrote", "failed with", "crashed on", "printed", "logged", "left with"]
    {
        outcome.says(&format!("{verb} ********."));
    }
}

#[test]
fn plans_listings_and_reports_are_masked() {
    let playbook = r#"
- name: "play {{ token }}"
  hosts: all
  vars_files: [vault.yml]
  tasks: [{name: "task {{ token }}", fail: {msg: "said {{ token }}"}}]
"#;
    let project = with_token("a", playbook);
    for format in ["text", "json", "dot", "mermaid"] {
        let mask = if format == "mermaid" { "play #42;" } else { "play ********" };
        project.quorate(&["plan", "site.yml", "--format", format]).exits(0).never_says("MARK").says(mask);
    }
    for flag in ["--list-tasks", "--list-tags", "--list-hosts"] {
        project.run(&[flag]).exits(0).never_says("MARK").says("play ********");
    }
    let outcome = project.run(&["--output", "json", "--junit", "junit.xml", "--summary", "summary.md"]);
    outcome.exits(2).never_says("MARK").says("said ********");
    for report in ["junit.xml", "summary.md"] {
        Outcome { code: None, text: project.lines(report).join("\n") }.never_says("MARK").says("said ");
    }
}

#[test]
fn prompts_and_the_debugger_are_masked() {
    let playbook = r#"
- hosts: all
  vars_files: [vault.yml]
  tasks:
    - pause: {prompt: "is it {{ token }}"}
    - {name: "task {{ token }}", command: echo MARKhidden, no_log: true, debugger: always}
    - {command: "echo {{ item }}", loop: [MARKitem], no_log: true, debugger: always}
"#;
    let project = with_token("a ansible_become_password=MARK", playbook);
    let lines = [
        "yes",
        "p host.vars | string",
        "p ansible_become_password",
        "p [token]",
        "p task.args",
        "p result",
        "c",
        "p result",
        "c",
    ];
    let outcome = typing(&project, &lines);
    outcome.exits(0).never_says("MARK").says("is it ********").says("task ******** (debug)").says("'********'");
    outcome.says("'(censored due to no_log)'");
}

#[test]
fn a_job_that_times_out_leaves_no_arguments() {
    let playbook = r#"
- hosts: all
  vars: {ansible_remote_tmp: "{{ playbook_dir }}/staged"}
  tasks: [{slow: {password: MARKargument}, async: 1, poll: 1}]
"#;
    let project = Project::new("a", playbook).with("library/slow.sh", "#!/bin/sh\nsleep 600");
    project.run(&[]).exits(2).says("did not complete");
    assert_eq!(fs_err::read_dir(project.path("staged")).unwrap().count(), 0);
}

#[test]
fn explain_shows_passwords_only_on_request() {
    let hosts = "a ansible_password=MARK shout='{{ ansible_password }}!'\n[all:vars]\nansible_password=MARKweaker";
    let project = Project::new(hosts, "");
    for name in ["ansible_password", "shout"] {
        project.quorate(&["explain", "a", name]).exits(0).never_says("MARK").says("--reveal shows it");
        project.quorate(&["explain", "a", name, "--reveal"]).exits(0).says("MARK");
    }
}

#[test]
fn secret_arguments_of_jobs_and_of_refused_calls_are_masked() {
    let playbook = r#"
- hosts: all
  tasks:
    - {get_url: {url: "none://u:MARKurl@x", dest: got, url_password: MARKjob}, async: 20, poll: 0}
    - {uri: {url: "none://x", password: MARKrefused, timeout: MARKrefused}, ignore_errors: true}
    - debug: {msg: "were MARKurl MARKjob MARKrefused"}
"#;
    Project::new("a", playbook).run(&[]).exits(0).says("were ******** ******** ********").never_says("MARK");
}

#[test]
fn a_line_with_a_mistake_is_shown_without_its_password() {
    for (file, line, shown) in [
        ("hosts", r#"a ansible_password=MARK note="unclosed"#, "a ansible_password=********"),
        ("group_vars/all.yml", "ansible_become_pass: MARK: x", "ansible_become_pass: ********"),
        ("group_vars/all.yml", "K3S_TOKEN: MARK: x", "K3S_TOKEN: ********"),
        ("group_vars/all.yml", r#"{"token": "MARK\q"}"#, r#"{"token": ********"#),
        ("group_vars/all.yml", "token: {{ vault_token }}", "token: {{ vault_token }}"),
    ] {
        let project = Project::new("a", "- {hosts: all, tasks: [ping: ]}").with(file, line);
        project.run(&[]).says(&format!("{file}:1:")).says(&format!("1 | {shown}\n")).never_says("MARK");
    }
}

#[test]
fn extra_variables_are_no_secrets() {
    let project = Project::new("a", "- {hosts: all, tasks: [debug: {msg: '{{ first }} {{ second }}'}]}");
    project.run(&["-e", r#"{"first": "v1.34.3+k3s1"}"#, "-e", "second=eu-central-1"]).says("v1.34.3+k3s1 eu-central-1");
}

#[test]
fn what_an_inventory_script_prints_is_no_secret() {
    let script = r#"#!/bin/sh
echo '{"web": ["web-01.example"], "_meta": {"hostvars": {"web-01.example": {"zone": "eu-central-1"}}}}'"#;
    let playbook = "- {hosts: all, tasks: [debug: {msg: '{{ inventory_hostname }} in {{ zone }}'}]}";
    let project = Project::new("a", playbook).with("cloud", script);
    std::fs::set_permissions(project.path("cloud"), std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    project.run(&["-i", "cloud"]).says("web-01.example in eu-central-1");
}

#[test]
fn a_vaulted_file_is_never_deployed_encrypted_for_a_byte_order_mark() {
    let playbook = r#"
- hosts: all
  tasks:
    - copy: {src: secret, dest: copied}
    - template: {src: secret, dest: rendered}
    - copy: {content: "{{ lookup('file', 'secret') }}", dest: looked-up}
"#;
    let project = with_vault(Project::new("a", playbook), &[("secret", "MARKsecret")]);
    let envelope = project.lines("secret").join("\n");
    let project = project.with("secret", &format!("\u{feff}{envelope}"));
    loudly(&project).exits(0);
    for name in ["copied", "rendered", "looked-up"] {
        assert_eq!(project.lines(name), ["MARKsecret"]);
    }
    let project = project.with("group_vars/all.yml", &format!("---\n{envelope}"));
    loudly(&project).exits(4).says("all.yml:2:1").says("must start with this header");
}
